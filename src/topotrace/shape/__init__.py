"""Elastic shape analysis [1]_ of closed curves. A point is the complex number row + i·column.

The symbols and equations that these modules cite are those of [2]_.

References
----------
.. [1] A. Srivastava, E. Klassen, S. H. Joshi and I. H. Jermyn, "Shape analysis of elastic curves
       in Euclidean spaces", TPAMI 33(7), 2011.
.. [2] H. Luo and J. D. Strait, "Combining geometric and topological information for boundary
       estimation", arXiv:1910.04778, 2019.
"""
