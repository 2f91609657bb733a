"""Ready-made cohorts: the generated demos, and Camelyon16."""
