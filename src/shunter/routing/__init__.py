"""The route table, the choice of route, the routed ad, and the built-in CE defaults."""
