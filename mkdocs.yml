# `make site` builds the manual into site/. The navigation comes from docs/index.md.
site_name: Bernstein
strict: true
hooks: [scripts/site_hooks.py]
theme:
  name: material
  font: false  # The site loads nothing from another.
  features: [navigation.tabs, navigation.footer, search.highlight, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [site.css]
plugins: [search]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
