"""What runs on the other machine. It needs only the standard library."""
