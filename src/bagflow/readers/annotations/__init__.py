"""The files of the sheet's `roi` and `annotation` columns: drawn outlines and raster masks."""
