"""What a wheel must pass before it may ship."""
