"""What training learns: appearance, shape, topology and a record of the examples."""
