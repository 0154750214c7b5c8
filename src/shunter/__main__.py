"""Run the command line as `python -m shunter`."""

import sys

from shunter.cli.main import main

sys.exit(main())
