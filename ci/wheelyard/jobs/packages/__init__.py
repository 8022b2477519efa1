"""Several packages that are built, tested and released as one set."""
