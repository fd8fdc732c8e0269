"""First-stage models: each learns one vector per node of a graph."""
