"""Looking before deploying: explanations, replays, route tests and conversion."""
