"""What each pixel says about objects, and the sources that work it out."""
