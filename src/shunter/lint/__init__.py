"""Find the mistakes in a configuration, and repair them."""

from shunter.lint.checking import check

__all__ = ["check"]
