site_name: itvcore
site_description: Masking, losses and Monte-Carlo estimation for classifiers under hard constraints
site_dir: target/site
# So that the built pages open from the disk, without a server.
use_directory_urls: false
exclude_docs: scripts/

theme:
  name: material
  font: false
  features: [navigation.footer, navigation.tabs, navigation.sections]
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/scripts/public_names.py, docs/scripts/repository_files.py]
watch: [python/itvcore]

markdown_extensions:
  - tables
  - toc:
      permalink: true
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/scripts/signatures.py]
            filters: ["!^_"]
            inherited_members: true
            line_length: 88
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - Home:
      - index.md
      - installing.md
  - Tutorial: tutorial/index.md
  - How-to guides:
      - How do I mask?:
          - how-to/mask-scores.md
          - how-to/constrain-a-language-model.md
          - how-to/predict-under-rules.md
          - how-to/decode-tag-sequences.md
      - What does it cost?:
          - how-to/audit-a-model.md
          - how-to/estimate-the-cost.md
          - how-to/measure-accuracy.md
          - how-to/check-a-loss.md
          - how-to/verify-the-claims.md
          - how-to/run-a-sweep.md
          - how-to/run-on-a-cluster.md
          - how-to/plot-a-sweep.md
      - Should I retrain?:
          - how-to/decide-whether-to-retrain.md
          - how-to/train-under-a-mask.md
          - how-to/train-in-pytorch.md
          - how-to/train-on-partial-labels.md
  - Reference:
      - reference/losses.md
      - reference/command-line.md
      - reference/arrays.md
      - reference/numerics.md
      - reference/limits.md
      - benchmarks.md
      - Python API:
          - reference/api/masking.md
          - reference/api/losses.md
          - reference/api/monte-carlo.md
          - reference/api/sweeps.md
          - reference/api/checking.md
          - reference/api/auditing.md
          - reference/api/constraints.md
          - reference/api/learning.md
          - reference/api/result-parts.md
          - reference/api/runtime.md
          - reference/api/plain-numpy.md
      - Formats:
          - reference/results.md
          - reference/study-files.md
          - reference/checkpoint-format.md
          - reference/summary-state.md
          - reference/audit-files.md
          - reference/rule-language.md
  - Theory:
      - theory/which-loss.md
      - theory/retraining.md
      - theory/relative-error.md
      - theory/accuracy-bounds.md
      - theory/best-risks.md
      - theory/partial-labels.md
      - theory/structured-outputs.md
      - theory/methods.md
      - theory/glossary.md
  - Development:
      - repository/CONTRIBUTING.md
      - architecture.md
      - repository/CHANGELOG.md
