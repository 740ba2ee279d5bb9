"""Images as the methods see them: one range, one layout, any working size."""
