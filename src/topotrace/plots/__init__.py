"""Figures, drawn with matplotlib on axes that the caller makes. Nothing here knows Qt."""
