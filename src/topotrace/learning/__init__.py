"""Training a model from examples."""
