"""Counting pieces and holes, and changing pixels without changing the counts."""
