name: topotrace
display_name: TopoTrace
visibility: public
categories: [Segmentation, Annotation, Measurement]
contributions:
  commands:
    - id: topotrace.trace
      title: Propose, review, refine and export outlines
      python_name: topotrace.gui.widgets.trace:TraceDock
    - id: topotrace.topocut
      title: Cut an object with a guaranteed topology
      python_name: topotrace.gui.widgets.topocut:TopoCutDock
    - id: topotrace.train
      title: Learn appearance and shape from examples
      python_name: topotrace.gui.widgets.train:TrainDock
    - id: topotrace.blurred_donut
      title: Open the blurred donut
      python_name: topotrace.gui.sample_layers:blurred_donut
    - id: topotrace.speckled_donut
      title: Open the speckled donut
      python_name: topotrace.gui.sample_layers:speckled_donut
    - id: topotrace.lesion
      title: Open the two-part lesion
      python_name: topotrace.gui.sample_layers:lesion
    - id: topotrace.coins
      title: Open the coins
      python_name: topotrace.gui.sample_layers:coins
    - id: topotrace.cell
      title: Open the cell
      python_name: topotrace.gui.sample_layers:cell
  widgets:
    - command: topotrace.trace
      display_name: Trace
    - command: topotrace.topocut
      display_name: TopoCut
    - command: topotrace.train
      display_name: Train
  menus:
    napari/layers/segment:
      - command: topotrace.trace
      - command: topotrace.topocut
  sample_data:
    - { key: blurred_donut, display_name: Blurred donut, command: topotrace.blurred_donut }
    - { key: speckled_donut, display_name: Speckled donut, command: topotrace.speckled_donut }
    - { key: lesion, display_name: Two-part lesion (generated), command: topotrace.lesion }
    - { key: coins, display_name: Coins, command: topotrace.coins }
    - { key: cell, display_name: Cell, command: topotrace.cell }
