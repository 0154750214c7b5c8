"""What the daemon needs before it can serve: its environment, and a configuration that it accepts."""
