"""Cut: what to cut, the job that cuts it, and the tool that commits the result."""
