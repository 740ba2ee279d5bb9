"""This package counts pieces and holes, and changes pixels without changing the counts."""
