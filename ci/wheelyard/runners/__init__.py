"""Where a target's commands run."""
