"""Rules that judge one expression, wherever it stands."""
