import tracemalloc

import pytest

from shunter.config.errors import ConfigError
from shunter.config.loader import ConfigReader, load_installed


def test_definitions_keep_their_predecessors(read):
    definition = read("A = 1\na = $(A) 2\nA @=x\n3\n@x\n").definition("a")
    assert [
        (each.span.line, each.written.text, each.value.text, each.is_block) for each in definition.history()
    ] == [
        (3, "3", "3", True),
        (2, "$(A) 2", "1 2", False),
        (1, "1", "1", False),
    ]


def test_a_long_list_shares_its_text(read):
    tracemalloc.start()
    config = read("".join(f"L = $(L) {'route' * 10}{n}\n" for n in range(3000)))
    names = config.names("L")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(names) == 3000
    assert config.definition("L").value.span(1).line == 1
    assert peak < 10_000_000  # A copy for each definition would take 240 MB.


def test_prefixes(read):
    text = "JOB_ROUTER.A = $(A:none) sub\nA = plain\nTOOL.A = tool\nMINE.B = $(B) mine\nC = $(A)"
    assert read(text).get("C") == "none sub"
    assert read(text, "SCHEDD").get("C") == "plain"
    assert read("B = 1\nJOB_ROUTER.B = 2\n" + text, local_name="mine").get("B") == "2 mine"


def test_branches(read):
    text = "if $(A)\nX = 1\nelif defined B\nX = 2\nif false\njunk\nendif\nelse\nX = 3\nendif\n"
    assert [read(start + text).get("X") for start in ("A = 1\n", "B = 0\n", "")] == ["1", "2", "3"]


def test_typed_values(read):
    config = read("N = 2 * 3\nT = TRUE\nF = 1 > 2\nBAD = 5 # five\n")
    assert (config.integer("N", 0), config.integer("NONE", 7)) == (6, 7)
    assert (config.boolean("T", False), config.boolean("F", True), config.boolean("NONE", True)) == (
        True,
        False,
        True,
    )
    with pytest.raises(ConfigError, match=r"site\.conf:4: `BAD` must be an integer"):
        config.integer("BAD", 0)


def test_built_in_values(read):
    config = read(
        "LOCAL_DIR = /var\nNETWORK_HOSTNAME = ce\nDEFAULT_DOMAIN_NAME = example.org\nHOSTNAME = x\n"
    )
    assert config.get("JOB_ROUTER_LOCK") == "/var/log/jobrouterLock"
    assert (config.get("UID_DOMAIN"), config.get("HOSTNAME")) == ("ce.example.org", "ce")
    assert config.definition("LOG") is None


def test_a_host_name_may_build_on_itself(read):
    config = read(
        "NO_DNS = true\nNETWORK_INTERFACE = 127.0.0.1\nNETWORK_HOSTNAME = $(HOSTNAME).example.org\n"
    )
    assert config.get("FULL_HOSTNAME") == "127-0-0-1.example.org"


def test_templates(read):
    config = read("\nuse role : Submit, Execute\nuse FEATURE : ScheddUserMapFile(groups, $(ETC)/map)\n")
    assert config.names("DAEMON_LIST") == ["MASTER", "SCHEDD", "STARTD"]
    assert config.raw("CLASSAD_USER_MAPFILE_groups") == "$(ETC)/map"
    assert config.definition("DAEMON_LIST").value.span(8).line == 2


@pytest.mark.parametrize(
    ("text", "rule", "words"),
    [
        ("use ROLE : Pilot", "template", "`ROLE:Pilot`"),
        ("use FEATURE : ScheddUserMapFile(a)", "template", "map"),
        ("use FEATURE : GPUs(", "template", "lack a `)`"),
        ("error : no $(MINUTE)", "error-line", "no 60"),
        ("include : /no/such/file", "missing-file", "/no/such/file"),
        ("if true", "bad-condition", "no `endif`"),
        ("endif", "bad-condition", "no `if`"),
        ("if 1 == 1", "bad-condition", "`1 == 1`"),
        ("A-B = 1", "config-syntax", "cannot hold `-`"),
        ("JOB_ROUTER_ROUTE_my-route @=jrt\nSET A 1\n@jrt", "config-syntax", "cannot hold `-`"),
        ("junk", "config-syntax", "not an assignment"),
    ],
)
def test_errors_name_their_line(refusal, text, rule, words):
    finding = refusal(f"A = 1\n{text}\n")
    assert (finding.rule, str(finding.span)) == (rule, "site.conf:2")
    assert words in finding.message


def test_order_of_an_installed_configuration(tmp_path, monkeypatch):
    (tmp_path / "config.d/inner").mkdir(parents=True)
    for name in ["a", "Z", "9-a", "10-b", "x.bak", "x.rpmnew", ".x", "x~", "inner/x"]:
        (tmp_path / "config.d" / name).write_text(f"X = $(X) {name}\n")
    (tmp_path / "root").write_text(
        "X = root\nLOCAL_CONFIG_FILE = echo X = $(DOLLAR)(X) command|\n"
        "LOCAL_CONFIG_DIR = $(CONFIG_ROOT)/config.d\n"
    )
    monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "root"))
    monkeypatch.setenv("_Condor_x", "$(X) environment")
    assert load_installed("TOOL").get("X") == "root 10-b 9-a Z a x.bak command environment"


def test_a_file_that_includes_itself(tmp_path, refusal):
    (tmp_path / "loop").write_text(f"include : {tmp_path}/loop\n")
    assert "nested 20 deep" in refusal(f"include : {tmp_path}/loop").message


@pytest.mark.parametrize(
    "line",
    [
        "include command : {}",
        "include : {} |",
        "include ifexist command : {}",
        "include command into $(D)/saved : {}",
        "LOCAL_CONFIG_FILE = {}|",
    ],
)
def test_commands_run_only_when_allowed(tmp_path, line):
    def load(allowed):
        reader = ConfigReader("TOOL", allowed)
        reader.read_text(f"D = {tmp_path}\n{line.format('touch $(D)/ran')}\n", "site.conf")
        reader.read_local_sources()

    with pytest.raises(ConfigError, match=r"site\.conf:2: this line would run"):
        load(False)
    assert not any(tmp_path.iterdir())
    load(True)
    assert (tmp_path / "ran").exists()


def test_no_shell_reads_a_command(read):
    assert read("include command : echo X = a;b `c` *", allow_commands=True).get("X") == "a;b `c` *"
