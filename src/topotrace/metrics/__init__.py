"""Measurements of regions."""
