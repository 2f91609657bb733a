"""Cross-validating a study's models, and saving them."""
