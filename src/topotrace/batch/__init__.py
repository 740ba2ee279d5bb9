"""Running a recipe over many images, resumably."""
