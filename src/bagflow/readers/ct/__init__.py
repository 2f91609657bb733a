"""CT volumes as bags of slices or patches."""
