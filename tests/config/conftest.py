import pytest

from shunter.config.errors import ConfigError
from shunter.config.loader import ConfigReader


@pytest.fixture
def read():
    def read(text, subsystem="JOB_ROUTER", **options):
        reader = ConfigReader(subsystem, **options)
        reader.read_text(text, "site.conf")
        return reader.config

    return read


@pytest.fixture
def refusal(read):
    """The finding that stops a text from being read, or its macro X from being expanded."""

    def refusal(text):
        with pytest.raises(ConfigError) as caught:
            read(text).get("X")
        return caught.value.finding()

    return refusal
