"""The figures of a result folder. Each function takes its Results, and gives None if it does not apply."""
