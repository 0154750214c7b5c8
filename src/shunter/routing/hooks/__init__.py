"""Job hooks, which are programs that a site has the router run: their settings, and how to run one."""
