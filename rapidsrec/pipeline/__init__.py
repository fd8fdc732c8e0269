"""The commands, as plain functions."""

SUBMISSION = "submission.csv"
SCORES = "scores.parquet"
METRICS = "metrics.json"
