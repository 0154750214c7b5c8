"""Rules that need sample jobs, or that are more precise when they have some."""
