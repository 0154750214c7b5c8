"""What an old ad's attribute is worth with no job in sight."""

import pytest

from shunter.classad.values import ERROR
from shunter.config.text import SourceText
from shunter.transform.old_syntax import read_old_ad, value_in


def chain(length, step):
    return "".join(f"a{n} = {step.format(f'a{n + 1}')}; " for n in range(length)) + f"a{length} = 1"


@pytest.mark.parametrize(
    ("attributes", "value"),
    [
        pytest.param(chain(5, "{0} + {0}"), 32, id="doubled"),
        pytest.param(chain(40, "{0} + {0}"), ERROR, id="too large to write out"),
        pytest.param(chain(150, "{0}"), 1, id="deep"),
        pytest.param(chain(250, "{0}"), ERROR, id="too deep to write out"),
        pytest.param("a0 = random(0)", ERROR, id="failing"),
    ],
)
def test_past_a_limit_it_is_error(attributes, value):
    assert value_in(read_old_ad(SourceText.of(f"[ {attributes} ]", "old.conf"))[0], "a0") == value
