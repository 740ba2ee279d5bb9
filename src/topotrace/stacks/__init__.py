"""Outlines through slices and frames: carrying, solids and tracks."""
