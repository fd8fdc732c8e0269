"""Held-out metrics, ablations and reports."""
