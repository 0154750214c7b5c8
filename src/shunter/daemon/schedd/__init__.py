"""The queue of a real schedd: read from its log, written through HTCondor's own client."""
