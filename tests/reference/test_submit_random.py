"""Seeded submit files give the ads that `condor_submit -dry-run` gives, or both refuse them."""

from random import Random

import pytest

from tests.reference import dry_run
from tests.submit import random_files

FILES_PER_SEED = 100


@pytest.mark.parametrize("seed", range(5))
def test_same_ads(seed, scratch):
    random_files.write_named_files(scratch)
    random, path, accepted = Random(seed), scratch / "job.sub", 0
    for _ in range(FILES_PER_SEED):
        path.write_text(text := random_files.submit_file(random), encoding="utf-8")
        expected = dry_run.theirs(path, random_files.ENVIRONMENT)
        assert dry_run.differences(expected, dry_run.ours(path, random_files.ENVIRONMENT)) == [], text
        accepted += isinstance(expected, list)
    assert accepted > FILES_PER_SEED * 0.7


def test_same_ads_from_long_queues(scratch):
    random_files.write_named_files(scratch)
    random, path, jobs = Random(0), scratch / "job.sub", 0
    for _ in range(FILES_PER_SEED):
        path.write_text(text := random_files.long_submit_file(random), encoding="utf-8")
        expected = dry_run.theirs(path, random_files.ENVIRONMENT)
        # Shunter does not ask that the job's folder exists.
        if "No such directory" not in expected:
            assert dry_run.differences(expected, dry_run.ours(path, random_files.ENVIRONMENT)) == [], text
            jobs += len(expected) if isinstance(expected, list) else 0
    assert jobs > 1000
