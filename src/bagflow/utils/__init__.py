"""Plumbing that knows nothing of slides or models."""
