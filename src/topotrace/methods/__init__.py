"""The segmentation methods. None of them imports another."""
