"""What napari calls without a dock: readers, writers and samples."""
