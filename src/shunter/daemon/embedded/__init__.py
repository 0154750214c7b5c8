"""The embedded queue: one user's jobs in a SQLite file, with no HTCondor."""
