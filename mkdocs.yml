site_name: TopoTrace
theme:
  name: readthedocs
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            heading_level: 3
            members: false
            show_bases: false
            show_root_toc_entry: false
            show_source: false
nav:
  - Home: index.md
  - Installing: install.md
  - The first ten minutes: tutorial.md
  - How to:
      - Common jobs: jobs.md
      - Channels, groups and regions: channels.md
      - Which slider to move: sliders.md
      - Scripting: scripting.md
  - The docks:
      - Trace: trace.md
      - TopoCut: topocut.md
      - Train: training.md
      - Measure: measure.md
      - Batch: batch.md
      - Stacks and large images: stacks.md
      - Pretrained encoders: pretrained.md
  - Reference:
      - Glossary: glossary.md
      - Measurements: measurements.md
      - Files and limits: files.md
      - Settings: settings.md
      - Command: command.md
      - API: api.md
  - Background:
      - The shipped network: model.md
      - Methods: methods.md
      - Measured figures: figures.md
      - What to cite: citing.md
