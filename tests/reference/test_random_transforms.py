"""Seeded random transforms do to jobs what they do in HTCondor."""

import random

import pytest

from tests.reference import tools
from tests.reference.routing import (
    as_if_job_text_were_data,
    assert_same,
    by_reference,
    by_stand_in,
    write_jobs,
)
from tests.transform.generator import random_job, random_site

ROUTES = 40
JOBS = 400


@pytest.mark.parametrize("seed", range(15))
def test_random_transforms(scratch, seed):
    dice = random.Random(seed)
    (site := scratch / "site.conf").write_text(random_site(dice, ROUTES))
    given = [random_job(dice) | {"Pick": number % ROUTES} for number in range(JOBS)]
    jobs = write_jobs(scratch / "jobs.ads", given)
    config = tools.stock_ce_config(scratch, site)
    status, theirs = by_reference(config, jobs)
    expected = as_if_job_text_were_data(theirs, site, config, jobs)
    assert status == 0
    assert len(expected) >= JOBS / 2
    assert_same(by_stand_in(config, jobs)[1], expected)
