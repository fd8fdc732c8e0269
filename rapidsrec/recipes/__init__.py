"""Recipes: TOML files that list the feature families, and configure the stackers and the cut."""
