"""Work on files that the user names, which this run did not build."""
