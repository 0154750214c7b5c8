import os

import pytest

from shunter.config.defaults.tables import tables_of
from shunter.release import following, installed_library
from tests.reference import tools


@pytest.fixture(autouse=True, scope="package")
def same_release():
    """Shunter follows the release of the tools that it is compared with."""
    with following(tools.release()), pytest.MonkeyPatch.context() as patch:
        # It takes HTCondor's tables from them too, or for another root's tools from the wheel.
        if not os.path.isabs(tools.CURRENT):
            patch.setenv("PATH", str(tools.program("condor_version").parent), prepend=os.pathsep)
        forget_libraries()
        # The answer is cached, and some tests run Shunter with a PATH of their own.
        installed_library()
        yield
    forget_libraries()


def forget_libraries():
    installed_library.cache_clear()
    tables_of.cache_clear()
