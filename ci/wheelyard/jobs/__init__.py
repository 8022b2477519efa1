"""Plans, the scheduler, and the steps of the work."""
