"""The table of submit commands, and the steps that turn them into job attributes, by topic."""
