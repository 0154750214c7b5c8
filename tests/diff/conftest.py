import json

import pytest


@pytest.fixture
def diff(shunter, write):
    def run(old, new, jobs, *flags):
        paths = "--old", write("old.conf", old), "--new", write("new.conf", new)
        return shunter("diff", *paths, write("jobs.ads", jobs), *flags)

    return run


@pytest.fixture
def report(diff):
    return lambda *arguments: json.loads(diff(*arguments, "--format", "json").out)
