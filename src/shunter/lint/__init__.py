"""Find the mistakes in a configuration, and repair them."""
