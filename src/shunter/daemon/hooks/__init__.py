"""Run job hooks beside the daemon, and hold back the changes that have to wait for one."""
