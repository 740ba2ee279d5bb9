"""TOP: candidate regions from persistence hierarchies."""
