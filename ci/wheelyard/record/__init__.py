"""What runs and plans store."""
