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
          - section: The paper
            contents:
              - 1_book/01_miniature.ipynb
              - 1_book/02_scalings.ipynb
              - 1_book/03_schedule.ipynb
              - 1_book/04_losses.ipynb
              - 1_book/05_stages.ipynb
              - 1_book/06_figure1.ipynb
              - 1_book/07_figure2.ipynb
              - 1_book/08_claims.ipynb
          - section: Beyond the paper
            contents:
              - 1_book/09_coverage.ipynb
              - 1_book/10_holes.ipynb
              - 1_book/11_units.ipynb
              - 1_book/12_columns.ipynb
              - 1_book/13_smooth.ipynb
              - 1_book/14_rough.ipynb
              - 1_book/15_posteriors.ipynb
      - {section: Guides, contents: 2_guides/*.ipynb}
      - section: Reference
        contents:
          - 3_reference/01_api.ipynb
          - 3_reference/02_limits.ipynb
          - section: Results
            contents:
              - 3_reference/03_tables.ipynb
              - 3_reference/04_cities.ipynb
              - 3_reference/05_darcy.ipynb
              - 3_reference/06_burgers.ipynb
              - 3_reference/07_rough.ipynb
              - 3_reference/08_posteriors.ipynb
              - 3_reference/09_ablations.ipynb
              - 3_reference/10_pidm.ipynb
              - 3_reference/11_benchmarks.ipynb
              - 3_reference/12_report.ipynb
          - {section: Source, contents: 4_source/**/*.ipynb}

metadata-files: [nbdev.yml]
