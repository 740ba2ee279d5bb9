"""BAC: Bayesian active contours that keep their topology."""
