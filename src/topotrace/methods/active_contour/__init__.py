"""Bayesian active contours (BAC) that keep their topology.

Sections and equations are those of Luo and Strait's paper on TOP+BAC; see docs/citing.md.
"""
