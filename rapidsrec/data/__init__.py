"""Files in, graphs and pairs out."""
