"""Take whole-slide images or CT volumes to a multiple-instance model, heatmaps and a report.

The functions for notebooks and scripts are in `bagflow.api`.
"""

__version__ = "0.2.0"
