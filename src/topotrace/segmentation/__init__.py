"""From an image to its objects with no clicks: propose, choose, refine and doubt."""
