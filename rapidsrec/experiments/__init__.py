"""Experiments as commands: ablations, new decisions, blends and held-out evaluation."""
