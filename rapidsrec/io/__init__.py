"""Files and frames to columns of ids, and results back to files."""
