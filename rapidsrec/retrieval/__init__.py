"""Candidates from the whole catalogue, for the ranker to order. No score matrix is built."""
