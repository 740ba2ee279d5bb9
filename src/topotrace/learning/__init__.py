"""Models learnt from examples."""
