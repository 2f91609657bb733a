"""A zoomable viewer of slides, scans and their scores, served on one port or exported as a folder."""
