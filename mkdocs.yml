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
  - Worked tasks:
      - clinical.md
      - survival.md
      - counts.md
      - curves.md
      - text.md
      - panels.md
      - genes.md
      - dask.md
      - pytorch.md
  - The whole analysis: [command.md, analysis.md, files.md, report.md]
  - How sure is the answer: [inference.md, stability.md, warnings.md]
  - Estimators: [estimators.md, frames.md, tuning.md, groups.md, migrating.md]
  - Paths: [paths.md, losses.md]
  - Variables for each class: [nonoverlap.md, metric.md, topics.md]
  - After the fit: [pictures.md, model-files.md]
  - Evidence: [benchmarks.md, results.md, networks.md, limits.md]
  - Reference: [reference.md, architecture.md]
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
