"""Child processes, for work that may block, crash or need another user's identity."""
