"""Answers from a fitted model: scores of pairs, lists and explanations."""
