"""`diff` reports what two runs of HTCondor's router differ in, over random edits."""

import json
import random
from collections import Counter

import pytest

from tests.conftest import run_shunter
from tests.reference import routing, tools
from tests.sites import Site, random_jobs

JOBS = 40


def by_reference(scratch, site, jobs):
    _, ads = routing.by_reference(tools.stock_ce_config(scratch, site), jobs)
    return {key: {name.lower(): value for name, value in ad.items()} for key, ad in ads.items()}


@pytest.mark.parametrize("seed", range(60))
def test_random_edits(scratch, seed):
    dice = random.Random(seed)
    site = Site(dice)
    (old := scratch / "old.conf").write_text(str(site))
    for _ in range(dice.randint(1, 4)):
        site.edit()
    (new := scratch / "new.conf").write_text(str(site))
    (jobs := scratch / "jobs.ads").write_text(random_jobs(dice, JOBS))
    (host := scratch / "host.conf").write_text(tools.HOST_SETTINGS)
    result = run_shunter(
        "diff", "--old", host, "--old", old, "--new", host, "--new", new, jobs, "--format=json"
    )
    report = json.loads(result.out)

    before, after = by_reference(scratch, old, jobs), by_reference(scratch, new, jobs)
    changed = [key for key in before.keys() | after.keys() if before.get(key) != after.get(key)]
    moves, attributes = Counter(), Counter()
    for key in changed:
        names = tuple(ads[key]["routename"].strip('"') if key in ads else None for ads in (before, after))
        moves[names] += names[0] != names[1]
        if all(names):
            attributes.update({name for name, _ in before[key].items() ^ after[key].items()} - {"routename"})

    assert (result.status, report["jobs"], report["changed"]) == (int(bool(changed)), JOBS, len(changed))
    assert {(move["old"], move["new"]): move["count"] for move in report["moves"]} == +moves
    for difference in report["attributes"]:
        name = difference["name"].lower()
        attributes[name] -= difference["jobs"]
        for example in difference["examples"]:
            key = f'"{example["job"]}"'
            assert (example["old"], example["new"]) == (before[key].get(name), after[key].get(name))
    assert not any(attributes.values())
