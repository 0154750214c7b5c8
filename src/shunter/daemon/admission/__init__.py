"""Let idle jobs onto routes: their order, the limits and shares, and the reasons for waiting."""
