"""The layers on the napari canvas, which show the workspace and report what the user does."""
