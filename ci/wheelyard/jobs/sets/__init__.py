"""Plans the packages of a set in the order of their needs, and lends them to one another."""
