"""The feature files of CLAM, TRIDENT and STAMP."""
