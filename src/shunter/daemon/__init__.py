"""The router daemon: the job life cycle, limits and metrics, over a schedd or the embedded queue."""
