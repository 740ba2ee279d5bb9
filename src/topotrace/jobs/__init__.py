"""Running the groups of a job over an image, and measuring what they find."""
