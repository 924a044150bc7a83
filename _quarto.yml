project:
  type: website

format:
  html:
    theme: default
    css: styles.css
    toc: true
    grid: {body-width: 850px, margin-width: 200px}
    code-overflow: wrap
    html-math-method: {method: katex, url: /katex/}
    # A phone shrinks a figure's labels to nothing, so a tap shows it at its full size.
    include-after-body:
      text: |
        <script>
        document.querySelector("main").onclick = (e) =>
          e.target.matches("img") && e.target.classList.toggle("enlarged");
        </script>

website:
  search: true
  page-navigation: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - {text: Quick start, href: index.ipynb}
      - section: The book
        contents:
          - {section: The paper, contents: "1_book/0[1-8]_*.ipynb"}
          - {section: Beyond the paper, contents: [auto: 1_book/09_*.ipynb, auto: 1_book/1*.ipynb]}
      - {section: Guides, contents: 2_guides/*.ipynb}
      - section: Reference
        contents:
          - auto: "3_reference/0[12]_*.ipynb"
          - section: Results
            contents: [auto: "3_reference/0[3-9]_*.ipynb", auto: 3_reference/1*.ipynb]
          - {section: Source, contents: 4_source}

metadata-files: [nbdev.yml]
