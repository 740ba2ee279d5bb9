"""Outlining and correcting objects from clicks, boxes and strokes."""
