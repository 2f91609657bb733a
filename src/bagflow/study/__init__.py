"""A study: its samples, its result files, and the plan that the Snakefile reads."""
