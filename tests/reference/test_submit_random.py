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
