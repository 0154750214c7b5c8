"""What a routed job asks of its batch system: the `#SBATCH` lines, and the requests that get lost."""
