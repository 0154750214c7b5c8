"""Why a job does or doesn't start on a pool's slots, or on its schedd."""
