"""Bayesian active contours (BAC) that keep their topology.

BAC is the method of [1]_. The sections and equations that these modules cite are those of [2]_.

References
----------
.. [1] S. Joshi and A. Srivastava, "Intrinsic Bayesian active contours for extraction of object
       boundaries in images", International Journal of Computer Vision 81(3), 2009.
.. [2] H. Luo and J. D. Strait, "Combining geometric and topological information for boundary
       estimation", arXiv:1910.04778, 2019.
"""
