"""Candidate objects from any source: their masks, features, ranking and choice."""
