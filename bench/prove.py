"""The three forms of `prove`, on a nine-route site and on 200 routes. No tool of HTCondor's does this."""

import re
from pathlib import Path

from bench import workload
from bench.measure import SHUNTER, measure, print_table, scratch_folder
from tests.reference.tools import SHARED


def rewritten(text: str) -> str:
    """The same configuration, indented differently and with its last condition in another form."""
    for last in list(re.finditer(r"(?im)^ *REQUIREMENTS +([^= \n].*[^\\\n])$", text))[-1:]:
        text = f"{text[: last.start(1)]}!(!({last[1]})){text[last.end(1) :]}"
    return re.sub(r"(?m)^ +", "\t", text)


def main() -> None:
    rows = []
    with scratch_folder() as scratch:
        nine = (
            (SHARED / "site/site.conf").read_text().replace("SITE_DIR = .", f"SITE_DIR = {SHARED / 'site'}")
        )
        for routes, text in (9, nine), (200, workload.site(200)):
            old, new = Path(scratch / "old.conf"), Path(scratch / "new.conf")
            old.write_text(text)
            new.write_text(rewritten(text))
            claim = (
                "--given",
                "maxMemory =?= 4000",
                "--then",
                "RequestMemory >= 2000 || WholeNodes isnt undefined",
            )
            forms = ["-c", old], ["-c", old, *claim], ["--old", old, "--new", new]
            # A quarter of the 200 routes are dead. The claim and the equivalence must be proved.
            costs = [
                measure([SHUNTER, "prove", *form], runs=1, statuses=statuses)
                for form, statuses in zip(forms, [(0, 1), (0,), (0,)], strict=True)
            ]
            rows.append((routes, *(f"{cost.cpu:.1f}" for cost in costs)))
    print_table(("Routes", "Each route", "A claim", "Equivalence"), rows)
