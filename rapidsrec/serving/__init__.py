"""A fitted model: scoring, recommending, explaining, cold start, and its saved form."""
