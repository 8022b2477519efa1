"""From a snapshot to a repaired wheel."""
