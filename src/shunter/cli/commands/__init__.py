"""One module for each command: its options and its exit status."""
