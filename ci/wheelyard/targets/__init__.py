"""What a wheel is built for, as plain data."""
