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
  - command.md
  - analysis.md
  - How sure: [inference.md, warnings.md]
  - Kinds of outcome: [survival.md, counts.md]
  - migrating.md
  - In every estimator: [frames.md, tuning.md]
  - Exact L1 paths: [paths.md, losses.md, estimators.md, groups.md]
  - Nonoverlap: [nonoverlap.md, metric.md, topics.md, pytorch.md]
  - Around a model: [stability.md, pictures.md, model-files.md, dask.md]
  - Evidence: [benchmarks.md, results.md, networks.md, limits.md]
  - Reference: [reference.md, architecture.md]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
