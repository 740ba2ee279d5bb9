"""Files: images in, outlines and tables out."""
