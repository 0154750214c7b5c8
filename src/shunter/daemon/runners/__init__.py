"""What runs the embedded queue's routed jobs: local processes, and Slurm."""
