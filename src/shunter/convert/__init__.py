"""Turn old-syntax routes and job transforms into transforms that do the same."""
