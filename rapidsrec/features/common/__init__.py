"""What the feature families share."""
