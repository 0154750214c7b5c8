"""Run the benchmarks named on the command line, or all that need no daemons."""

import sys
from importlib import import_module

OFFLINE = ("route", "transform_ads", "check", "diff", "prove", "match", "files", "embedded", "wide")

for name in sys.argv[1:] or OFFLINE:
    module = import_module(f"bench.{name}")
    print(f"## {name}\n\n{module.__doc__}\n", flush=True)
    module.main()
