"""Regions, their closed curves, and the way to pixels and back."""
