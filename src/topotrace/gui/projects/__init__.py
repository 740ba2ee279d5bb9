"""Turning layers into the records of a project, and back."""
