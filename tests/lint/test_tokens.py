import pytest

from tests.lint.sites import findings, site

TOKEN = """\
JOB_ROUTER_CREATE_IDTOKEN_{0} @=end
  sub = "{0}@example.org"
  lifetime = 604800
  scope = "ADVERTISE_STARTD, READ"
  dir = "/tokens"
  filename = "{0}.idtoken"
  owner = "{0}"
@end
"""
CORRECT = (
    "JOB_ROUTER_IDTOKEN_REFRESH = 3600\nJOB_ROUTER_CREATE_IDTOKEN_NAMES = astro cosmo\n"
    + "".join(map(TOKEN.format, ("astro", "cosmo")))
    + site(
        'REQUIREMENTS Owner == "cosmo"\nSendIDTokens = "cosmo"\nGridResource = "batch pbs a@b --rgahp-key k"'
    )
)


def test_correct_tokens(tmp_path):
    assert findings(tmp_path, CORRECT) == []


def test_an_unreadable_token_is_refused_and_its_line_is_named(tmp_path):
    found = findings(tmp_path, CORRECT.replace('dir = "/tokens"', "dir = /tokens", 1))
    assert [(each.rule, each.span.line) for each in found] == [("daemon-setting", 3), ("bad-token", 7)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("REFRESH = 3600", "REFRESH = 2592000"),
        ("lifetime = 604800", "lifetime = 7"),
        ("lifetime = 604800", "life = 604800"),
        ("STARTD, READ", "START, READ"),
        ("STARTD, READ", "STARTD, ADMINISTRATOR"),
        ("cosmo.idtoken", "astro.idtoken"),
        ('owner = "cosmo"', 'owner = "astro"'),
        ('Tokens = "cosmo"', 'Tokens = "astro"'),
        ("key k", "key k.pub"),
        ("rgahp-key", "rgahp-keyfile"),
        ("batch pbs", "condor"),
    ],
)
def test_a_mistake_is_found_at_its_line(tmp_path, old, new):
    line = CORRECT[: CORRECT.index(old)].count("\n") + 1
    assert [each.span.line for each in findings(tmp_path, CORRECT.replace(old, new, 1))] == [line]


def test_a_warning_does_not_hide_why_the_daemon_refuses_the_token(tmp_path):
    text = "JOB_ROUTER_CREATE_IDTOKEN_NAMES = a\nJOB_ROUTER_CREATE_IDTOKEN_a = lifetime = 7\n"
    refusal, warning = findings(tmp_path, text + site("TargetUniverse = 5"))
    assert (refusal.severity, "has no `dir`" in refusal.message) == ("error", True)
    assert (warning.severity, warning.rule) == ("warning", "bad-token")
