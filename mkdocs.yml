site_name: holdfast
strict: true
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - Manual:
      - Overview: index.md
      - guide.md
      - examples.md
      - shifts.md
      - data.md
      - selection.md
      - evaluating.md
      - shipping.md
      - own-model.md
      - limits.md
  - Reference:
      - reference/command.md
      - reference/python.md
      - reference/input.md
      - reference/graphs.md
      - reference/validation.md
      - reference/algorithms.md
      - reference/penalty.md
      - reference/causes.md
      - reference/metrics.md
      - reference/sets.md
      - reference/explaining.md
      - reference/shipping.md
  - Benchmarks:
      - benchmarks/results.md
      - benchmarks/papers.md
      - benchmarks/sweeps.md
  - Contributing:
      - contributing/architecture.md
