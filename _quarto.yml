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

website:
  search: true
  page-navigation: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - {text: Quick start, href: index.ipynb}
      - auto: 0_start/*.ipynb
      - {section: The method, contents: 1_method/*}
      - {section: The paper, contents: 2_paper/*}
      - {section: Beyond the paper, contents: 3_tables/*}
      - {section: Fields, contents: 4_fields/*}
      - {section: Speed, contents: 5_speed/*}
      - {section: How fit works, contents: 6_fitting/*}
      - {section: Using it, contents: 7_use/*}
      - {section: Play, contents: 8_play/*}
      - reference.ipynb

metadata-files: [nbdev.yml]
