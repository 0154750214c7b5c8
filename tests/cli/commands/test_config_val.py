import pytest


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    path = tmp_path / "root"
    path.write_text("NETWORK_HOSTNAME = ce.example.org\nA = 1\nB = $(A)+1\nSCHEDD.A = 2\nC @=x\n1\n2\n@x\n")
    monkeypatch.setenv("CONDOR_CONFIG", str(path))
    return path


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("a b", "1\n1+1\n"),
        ("-raw b", "$(A)+1\n"),
        ("-sub schedd b", "2+1\n"),
        ("-v b", "B = 1+1\n # at: ROOT, line 3\n # raw: B = $(A)+1\n\n"),
        ("-config", "\tROOT\n"),
        ("-macro <$(B)>", "<1+1>\n"),
        ("-check-if $(A)", '# ok: "$(A)" \ntrue\n'),
        (
            "-dump -expand ^[bc]$",
            "# Configuration from machine: ce.example.org\n\n# Parameters with names that match ^[bc]$:\n"
            "B = 1+1\nC @=end\n   1\n   2\n@end\n# Contributing configuration file(s):\n#\tROOT\n",
        ),
    ],
)
def test_output(shunter, root, arguments, expected):
    result = shunter("config-val", *arguments.split())
    assert (result.status, result.out) == (0, expected.replace("ROOT", str(root)))


def test_a_summary_is_a_configuration(shunter, root):
    summary = shunter("config-val", "-summary").out
    root.write_text(summary)
    assert shunter("config-val", "-summary").out == summary
    assert "\nA = 1\nB = $(A)+1\nSCHEDD.A = 2\n" in summary


def test_an_undefined_name(shunter):
    assert shunter("config-val", "nothing", "a") == (1, "1\n", "Not defined: NOTHING\n")


def test_a_broken_file(shunter, root):
    root.write_text("A = 1\njunk\n")
    result = shunter("config-val", "a")
    assert result.status == 1
    assert f"{root}:2" in result.err


@pytest.mark.parametrize(("typed", "name"), [("-sc", "-schedd"), ("-n", "-name"), ("-rset", "-rset")])
def test_flags_for_daemons_are_refused(shunter, typed, name):
    result = shunter("config-val", typed, "a")
    assert (result.status, result.out) == (2, "")
    assert f"`{name}` needs a running daemon" in result.err


def test_a_named_root_file_runs_commands_only_when_allowed(shunter, root):
    root.write_text("include command : echo A = 5\n")
    assert shunter("config-val", "-root-config", root, "a").status == 1
    assert shunter("config-val", "-root-config", root, "--allow-commands", "a").out == "5\n"
