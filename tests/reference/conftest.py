import pytest

from shunter.release import following
from tests.reference import tools


@pytest.fixture(autouse=True, scope="package")
def same_release():
    """Shunter follows the release of the tools that it is compared with."""
    with following(tools.release()):
        yield
