"""Applying a trained model to new samples."""
