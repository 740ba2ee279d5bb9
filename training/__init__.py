"""Pre-training of the generalist network. It needs torch and OpenCV, and is not in the wheel."""
