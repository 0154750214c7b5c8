"""Rules that need sample jobs, or that samples sharpen."""
