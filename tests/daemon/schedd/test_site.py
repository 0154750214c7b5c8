"""Where the schedds are."""

import pytest

from shunter.daemon.schedd.site import Site
from shunter.diagnostics import ShunterError
from tests.daemon.world import config_of


def test_the_second_schedd_is_found_by_its_spool():
    site = Site.read(config_of("SPOOL = /a\nJOB_ROUTER_SCHEDD2_SPOOL = /b\nJOB_ROUTER_SCHEDD2_NAME = b"))
    assert site.source[:2] == ("/a/job_queue.log", "/a/.schedd_address")
    assert site.target[:3] == ("/b/job_queue.log", "/b/.schedd_address", "b")


def test_a_second_schedd_that_cannot_be_followed_is_refused():
    with pytest.raises(ShunterError, match=r"site\.conf:1: `JOB_ROUTER_SCHEDD2_NAME`"):
        Site.read(config_of("JOB_ROUTER_SCHEDD2_NAME = b"))
