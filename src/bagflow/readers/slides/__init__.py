"""Whole-slide images as bags of tiles."""
