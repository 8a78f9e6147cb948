site_name: sparsewise
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Tutorials:
      - clinical.md
      - survival.md
      - counts.md
      - outcomes.md
      - curves.md
      - text.md
      - genes.md
      - panels.md
      - dask.md
      - pytorch.md
  - Guides:
      - command.md
      - analysis.md
      - files.md
      - warnings.md
      - report.md
      - inference.md
      - stability.md
      - model-files.md
      - estimators.md
      - tuning.md
      - paths.md
      - losses.md
      - nonoverlap.md
      - metric.md
      - topics.md
      - pictures.md
      - migrating.md
  - Reference: [reference.md, architecture.md]
  - Evidence: [results.md, error-rates.md, benchmarks.md, sources.md, limits.md]
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
