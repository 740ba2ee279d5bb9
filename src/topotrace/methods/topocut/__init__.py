"""TopoCut: graph cuts whose topology is guaranteed."""
