"""First-stage models that learn a vector per node, and topics of item content."""
