# For Zensical. Build with `uv run --only-group docs python .ci/docs_site.py`, which gathers the pages
# in build/, and adds the navigation and the API reference.
site_name: handoff-agents
site_description: Multi-agent systems built around handoffs.
docs_dir: pages
use_directory_urls: false # So that the site opens from disk.

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # As on GitHub.

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../src]
          options:
            docstring_options: {warn_missing_types: false}
            extensions: [unpack_typeddict]
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
