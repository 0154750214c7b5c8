"""A test bed with real HTCondor daemons and Slurm: `python -m tests.live.bed COMMAND...` runs a command in it."""
