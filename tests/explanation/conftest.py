import re

import pytest


def squeezed(text):
    return re.sub(" +", " ", text)


@pytest.fixture
def explain(shunter, write):
    """Runs `explain` on a configuration and a file of jobs. Runs of spaces in the output become one."""

    def run(config, jobs, *flags):
        files = [] if jobs is None else [write("jobs.ads", jobs)]
        result = shunter("explain", "-c", write("site.conf", config), *files, *flags)
        return result._replace(out=squeezed(result.out))

    return run
