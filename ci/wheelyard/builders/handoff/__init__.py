"""What cibuildwheel needs to build the targets that wheelyard does not."""
