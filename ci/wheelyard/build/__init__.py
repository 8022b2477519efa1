"""From a source snapshot to a repaired wheel."""
