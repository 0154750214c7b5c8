"""Questions about every possible job: `shunter prove`. The encoding that answers them is in `smt`."""
