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
    - id: topotrace.measure
      title: Expand cells, measure and classify
      python_name: topotrace.gui.widgets.measure:MeasureDock
    - id: topotrace.batch
      title: Run the recipe over a folder
      python_name: topotrace.gui.widgets.batch:BatchDock
    - id: topotrace.read_outlines
      title: Open ImageJ ROIs or QuPath GeoJSON
      python_name: topotrace.gui.plugins.files:outline_reader
    - id: topotrace.read_image
      title: Open a microscope's or scanner's file
      python_name: topotrace.gui.plugins.files:image_reader
    - id: topotrace.open_folder
      title: Open an OME-Zarr or DICOM folder…
      python_name: topotrace.gui.plugins.files:open_folder
    - id: topotrace.read_project
      title: Open a TopoTrace project
      python_name: topotrace.gui.plugins.files:project_reader
    - id: topotrace.write_shapes
      title: Save shapes for ImageJ or QuPath
      python_name: topotrace.gui.plugins.files:write_shapes
    - id: topotrace.write_labels
      title: Save labels as outlines for ImageJ or QuPath
      python_name: topotrace.gui.plugins.files:write_labels
    - id: topotrace.blurred_donut
      title: Open the blurred donut
      python_name: topotrace.gui.plugins.samples:blurred_donut
    - id: topotrace.speckled_donut
      title: Open the speckled donut
      python_name: topotrace.gui.plugins.samples:speckled_donut
    - id: topotrace.lesion
      title: Open the two-part lesion
      python_name: topotrace.gui.plugins.samples:lesion
    - id: topotrace.coins
      title: Open the coins
      python_name: topotrace.gui.plugins.samples:coins
    - id: topotrace.cell
      title: Open the cell
      python_name: topotrace.gui.plugins.samples:cell
    - id: topotrace.two_channels
      title: Open the cells in two channels
      python_name: topotrace.gui.plugins.samples:two_channels
  widgets:
    - command: topotrace.trace
      display_name: Trace
    - command: topotrace.topocut
      display_name: TopoCut
    - command: topotrace.train
      display_name: Train
    - command: topotrace.measure
      display_name: Measure
    - command: topotrace.batch
      display_name: Batch
  readers:
    - command: topotrace.read_outlines
      filename_patterns: ["*.geojson", "*.geojson.gz", "*.roi", "*.zip"]
    - command: topotrace.read_image
      filename_patterns: ["*.nd2", "*.czi", "*.lif", "*.dcm", "*.nii", "*.nii.gz", "*.svs"]
      # No `accepts_directories`: napari would offer us every folder, and ask before opening any.
    - command: topotrace.read_project
      filename_patterns: ["*.topotrace"]
  writers:
    - command: topotrace.write_shapes
      display_name: QuPath or ImageJ outlines
      layer_types: [shapes]
      filename_extensions: [.geojson, .zip, .roi]
    - command: topotrace.write_labels
      display_name: QuPath or ImageJ outlines
      layer_types: [labels]
      filename_extensions: [.geojson, .zip]
  menus:
    napari/file/io_utilities:
      - command: topotrace.open_folder
    napari/layers/segment:
      - command: topotrace.trace
      - command: topotrace.topocut
  sample_data:
    - { key: blurred_donut, display_name: Blurred donut, command: topotrace.blurred_donut }
    - { key: speckled_donut, display_name: Speckled donut, command: topotrace.speckled_donut }
    - { key: lesion, display_name: Two-part lesion (generated), command: topotrace.lesion }
    - { key: two_channels, display_name: Cells in two channels (generated), command: topotrace.two_channels }
    - { key: coins, display_name: Coins, command: topotrace.coins }
    - { key: cell, display_name: Cell, command: topotrace.cell }
