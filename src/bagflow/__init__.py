"""From whole-slide images or CT volumes to a multiple-instance model, heatmaps and a report."""

__version__ = "0.2.0"
