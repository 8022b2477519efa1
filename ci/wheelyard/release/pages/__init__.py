"""The pages that installers read in a store."""
