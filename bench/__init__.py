"""Benchmarks against the peers, side by side in one run. See docs/benchmarks.md."""
