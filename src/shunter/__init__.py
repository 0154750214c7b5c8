"""A job router for HTCondor-CE that says why."""

__version__ = "0.1.0"
