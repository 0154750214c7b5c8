"""Hold, release and remove policy: the schedd's SYSTEM_PERIODIC_* settings and a job's own expressions."""
