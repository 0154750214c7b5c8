import sys

from shunter.cli.main import main

sys.exit(main())
