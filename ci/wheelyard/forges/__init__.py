"""GitHub and GitLab: their context, pipelines and comments."""
