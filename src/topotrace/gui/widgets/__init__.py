"""The docks and their parts."""
