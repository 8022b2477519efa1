"""Setting a project or a machine up."""
