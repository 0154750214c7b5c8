"""The built-in functions, one topic to a module."""
