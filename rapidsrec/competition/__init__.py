"""Files of candidate pairs: their scores, the cut, and submissions."""

SUBMISSION = "submission.csv"
SCORES = "scores.parquet"
METRICS = "metrics.json"
HELD_OUT = "held_out.npz"
