"""A folder or a zip of ready-cut tiles, as one bag."""
