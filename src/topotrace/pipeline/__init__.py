"""The methods chained into whole jobs."""
