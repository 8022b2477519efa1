"""Jobs, plans, and the order in which steps run."""
