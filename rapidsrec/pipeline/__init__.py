"""The commands, as plain functions, and the training that they share."""

SUBMISSION = "submission.csv"
SCORES = "scores.parquet"
METRICS = "metrics.json"
HELD_OUT = "held_out.npz"
REPORT = "report.html"
