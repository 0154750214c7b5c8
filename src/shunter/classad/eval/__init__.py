"""Evaluation of ClassAd expressions: the compiler, scopes, operators and built-in functions."""
