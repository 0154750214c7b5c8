"""Real HTCondor daemons and Slurm: `python -m tests.live.bed COMMAND...` runs a command beside them."""
