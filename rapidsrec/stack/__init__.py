"""From feature columns to scores, and from scores to decisions."""
