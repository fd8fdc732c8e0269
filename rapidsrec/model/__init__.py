"""The fitted model: fitting it, scoring pairs, cold start, and its saved form."""
