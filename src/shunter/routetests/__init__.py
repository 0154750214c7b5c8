"""A site's own route tests: `shunter test`."""
