"""The pre-trained network that ships with the package. `training/` makes its weights."""
