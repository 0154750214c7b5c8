"""The steps that turn submit commands into job attributes, by topic."""
