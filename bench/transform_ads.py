"""`transform-ads` beside condor_transform_ads."""

from collections.abc import Iterator
from pathlib import Path

from bench import workload
from bench.measure import SHUNTER, measure, print_table, scratch_folder
from bench.route import cell
from tests.reference import tools

RULES = {
    "one SET": "SET Site 1\n",
    "eight statements": """\
REQUIREMENTS JobUniverse == 5
EVALMACRO cores xcount ?: 1
EVALSET RequestMemory $(cores) * 2000
EVALSET AccountingGroup strcat("group_", x509UserProxyVOName ?: "other", ".", Owner)
SET Requirements ($(MY.Requirements)) && TARGET.HasSingularity
DEFAULT BatchQueue "grid"
RENAME /^AuthToken.*/ orig_\\0
DELETE PeriodicRemove
""",
    "a value unique to each ad": 'EVALSET Tag strcat(Owner, "-", ClusterId)\n',
}


def _rows(scratch: Path) -> Iterator[tuple[object, ...]]:
    environment = {"CONDOR_CONFIG": tools.root_config(scratch)}
    rules, ours, theirs = scratch / "rules", scratch / "ours.ads", scratch / "theirs.ads"
    for count in (1, 50_000):
        jobs = workload.write_pilots(scratch / "jobs.ads", count)
        runs = 2 if count > 1 else 20
        for name, text in RULES.items():
            rules.write_text(text)
            flags = ["-rules", rules, jobs]
            tool = tools.program("condor_transform_ads")
            reference = measure([tool, *flags], environment, runs=runs, output=theirs, statuses=(1,))
            cost = measure([SHUNTER, "transform-ads", *flags], environment, runs=runs, output=ours)
            assert ours.read_bytes() == theirs.read_bytes() != b""
            yield f"{count:,}", name, cell(reference), cell(cost, reference)


def main() -> None:
    with scratch_folder() as scratch:
        print_table(("Ads", "Rules", "condor_transform_ads", "shunter transform-ads"), _rows(scratch))
