"""Elastic shape analysis of closed curves. A point is the complex number row + i·column."""
