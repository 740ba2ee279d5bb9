"""Models that give each pixel a log(p_inside / p_outside)."""
