"""The work being edited, with its undo history. Layers only show it."""
