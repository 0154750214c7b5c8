"""Fast paths for files of similar ads. Each gives the same result as the plain reader or writer."""
