"""From a graph to fitted stackers: folds, first-stage models, examples and validation."""
