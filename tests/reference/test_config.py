"""`shunter config-val` against condor_config_val."""

import re

import pytest

from shunter.config.defaults import tables
from shunter.config.loader import ConfigReader
from shunter.config.table import Config
from shunter.release import default_release
from tests.config.test_tables import DEFAULTS, TEMPLATES
from tests.conftest import run_shunter
from tests.reference import name_index, tools
from tests.reference.config_generator import NAMES, Generator

ENVIRONMENT = {"SET_VARIABLE": "from the environment", "_condor_V_G": " $(V_G) more"}


def comparable(text):
    """Without the version line, a template's spelling and line offset, and the case of a boolean value."""
    # HTCondor prints a template's warning among the values.
    text = re.sub(r"(?m)^You must set .*\n", "", text)
    text = re.sub(r"(?im)(?:^|(?<= = ))(true|false)$", lambda word: word[0].lower(), text)
    text = re.sub(r"\A# (condor_config_val|shunter) .*\n", "", text)
    return re.sub(r"(, line \d+), use .*", r"\1, use", text)


@pytest.fixture
def compare(monkeypatch):
    """Run both programs and return what they printed, or None if both failed to."""

    def both(root, *arguments, env=None):
        env = {"HOME": "/home/someone", **(env or {})}
        for name, value in {"CONDOR_CONFIG": str(root), **env}.items():
            monkeypatch.setenv(name, value)
        theirs = tools.run("condor_config_val", *arguments, config=root, env=env)
        ours = run_shunter("config-val", *arguments)
        if re.search(r"Configuration Error|ERROR", theirs.stderr):
            assert (ours.status, "error[" in ours.err) == (1, True), theirs.stderr
            return None
        assert comparable(ours.out) == comparable(theirs.stdout)
        assert ours.status == theirs.returncode
        undefined = re.compile(r"(?m)^Not defined: .*")
        assert undefined.findall(ours.err) == undefined.findall(theirs.stderr)
        return ours.out

    return both


def names_set_by(root):
    """According to either program."""
    reader = ConfigReader("TOOL")
    reader.read_installed(str(root))
    theirs = re.findall(r"(?m)^([\w.]+) @?=", tools.run("condor_config_val", "-summary", config=root).stdout)
    return sorted({*theirs, *(definition.name for definition in reader.config.definitions())})


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_random_configurations(compare, scratch, first):
    values = refused = 0
    for seed in range(first, first + 100):
        generator = Generator(seed)
        root = tools.root_config(scratch, generator.config())
        reader = generator.choice([[], [], ["-subsystem", "JOB_ROUTER"], ["-local-name", "MINE"]])
        view = generator.choice(
            [["-verbose", *NAMES], ["-dump", "-verbose", r"^V_|\.V_"], ["-summary", *NAMES]]
        )
        print(seed, reader, view, root.read_text())
        printed = compare(root, *reader, *view, env=ENVIRONMENT)
        refused += printed is None
        values += (printed or "").upper().count("V_")
    assert values > 1000
    assert 5 < refused < 30


def test_corpus_and_mistakes(compare, scratch):
    files = sorted([*tools.CORPUS.glob("*/*.conf"), *tools.SHARED.glob("mistakes/*/*.conf")])
    values, refused = 0, []
    for file in files:
        if file.match("33-non-breaking-space/routes.conf"):
            continue  # Read as a clean file, on purpose.
        root = tools.stock_ce_config(scratch, file)
        print(file)
        if compare(root, "LOG") is None:
            refused.append(file)
            continue
        names = names_set_by(root)
        assert compare(root, *names)
        assert compare(root, "-raw", *names)
        assert compare(root, "-verbose", *(name for name in names if "JOB_ROUTER" in name))
        values += len(names)
    assert len(files) >= 135
    assert len(refused) <= 8, refused
    assert values >= 7500


# The tools and the library may be different builds of one release.
OF_THIS_BUILD = r"P?PID|.*PLATFORM|PYTHON3_.*"


def test_built_in_values(compare, scratch):
    names = [name for name in Config("TOOL").builtins.names() if not re.fullmatch(OF_THIS_BUILD, name)]
    for subsystem in ("TOOL", "SCHEDD", "JOB_ROUTER"):
        printed = compare(tools.root_config(scratch), "-raw", "-subsystem", subsystem, *names)
        assert printed.count("\n") > 100


@pytest.mark.parametrize(
    "settings",
    [
        "NETWORK_HOSTNAME = short",
        "NETWORK_HOSTNAME = short\nDEFAULT_DOMAIN_NAME = .dotted.example",
        "NETWORK_HOSTNAME = a.b.example",
        "NETWORK_HOSTNAME =",
        "NETWORK_HOSTNAME =\nNETWORK_INTERFACE = lo",
        "FULL_HOSTNAME = ignored\nHOSTNAME = ignored\nSUBSYSTEM = ignored\nARCH = kept",
    ],
)
def test_host_names(compare, scratch, settings):
    root = tools.root_config(scratch, settings + "\n")
    assert compare(
        root, "-verbose", "FULL_HOSTNAME", "HOSTNAME", "UID_DOMAIN", "IP_ADDRESS", "SUBSYSTEM", "ARCH"
    )


# Without HTCondor, these have another wording or syntax.
OWN_WORDING = re.compile(r"(?i)_REASON|JOB_TRANSFORM_(?!NAMES)")
ARGUMENTS = {
    "Slot": "(2, 4, cpus=1, memory=10)",
    "Cron": "(FOO_CRON, tag, 5m, /bin/hook, -x)",
    "Accounting": "(/f, false)",
}


@pytest.mark.parametrize("template", TEMPLATES)
def test_templates(compare, scratch, template):
    arguments = next((text for word, text in ARGUMENTS.items() if word in template), "(a, b, c, d, e, f)")
    compared = 0
    for call in ("", arguments, "(one)"):
        root = tools.root_config(scratch, f"use {template}{call}\n")
        if compare(root, "LOG") is not None:
            # In a template, HTCondor also takes a `warning` line for an assignment.
            names = [name for name in names_set_by(root) if name != "warning"]
            compared += compare(root, "-raw", *names) is not None
            assert_known_values_are_right(root, names)
    # HTCondor keeps the UPGRADE category for itself, and fails on some of it.
    assert (
        compared
        or "UPGRADE" in template
        or template.lower() not in tables.tables_of(default_release()).templates
    )


def assert_known_values_are_right(root, names):
    """Without HTCondor's tables, each setting has its right value or is marked as unknown."""
    right = ConfigReader("TOOL")
    right.read_installed(str(root))
    wanted = {name: right.config.raw(name).split() for name in names if not OWN_WORDING.search(name)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "tables_of", lambda release: None)
        alone = ConfigReader("TOOL")
        alone.read_installed(str(root))
        for name, words in wanted.items():
            text = alone.config.raw(name)
            assert tables.PLACEHOLDER_PREFIX in text or text.split() == words, name


def test_the_list_of_names_is_complete():
    listed = tables.outlines().defaults | tables.outlines().templates
    for key, (_, items) in name_index.index([tables.tables_of(default_release())]).items():
        assert set(items) <= set(listed[key][1].split("\t")), key


def test_values_that_build_on_defaults(compare, scratch):
    names = "MASTER_NAME", "QUEUE_SUPER_USERS", "SECOND_SCHEDD", "START", "UID_DOMAIN"
    values = compare(tools.root_config(scratch, DEFAULTS), *names).splitlines()
    assert values[1:] == [
        "root, condor, factory",
        "/usr/sbin/condor_schedd",
        "KeyboardIdle > 15 * 60",
        "ce.example.org",
    ]


def test_order_of_sources(compare, scratch):
    for folder in ("one", "two", "one/inner"):
        (scratch / folder).mkdir()
    names = ["10-b", "9-a", "Z", "a", "é", ".hidden", "#x#", "x~", "x.rpmnew", "x.py", "x.bak", "inner/x"]
    for file in [*(f"one/{name}" for name in names), "two/last", "second", "third", "included"]:
        (scratch / file).write_text(f"SEEN = $(SEEN) {file}\n")
    (scratch / "first").write_text(
        f"SEEN = $(SEEN) first\nLOCAL_CONFIG_FILE = $(LOCAL_CONFIG_FILE) {scratch}/third\n"
        f"LOCAL_CONFIG_DIR = $(LOCAL_CONFIG_DIR), {scratch}/two\n"
        "include : $(CONFIG_ROOT)/included\ninclude command : /bin/echo SEEN = $(SEEN:none) command\n"
    )
    start = f"LOCAL_CONFIG_DIR = {scratch}/one {scratch}/missing\n"
    for text in (
        f"LOCAL_CONFIG_FILE = {scratch}/first, {scratch}/second\n",
        f"LOCAL_CONFIG_FILE = /bin/cat {scratch}/second|\nLOCAL_CONFIG_DIR_EXCLUDE_REGEXP = ^\\d|\\.\\K.\n",
        f"LOCAL_CONFIG_FILE = {scratch}/missing {scratch}/second\nREQUIRE_LOCAL_CONFIG_FILE = false\n",
        "AUTO_USE_ROLE_Submit = defined SEEN\nAUTO_USE_ROLE_Execute = false\n",
    ):
        root = tools.root_config(scratch, start + text)
        assert "one/Z one/a" in compare(root, "SEEN", "DAEMON_LIST", env={"_CONDOR_SEEN": "$(SEEN) env"})
    for text in (f"{scratch}/missing", "/bin/false |", "/no/such/command |"):
        assert compare(tools.root_config(scratch, f"LOCAL_CONFIG_FILE = {text}\n"), "LOG") is None


def test_persistent_settings(compare, scratch):
    (scratch / ".config.JOB_ROUTER").write_text("RUNTIME_CONFIG_ADMIN = limit\n")
    (scratch / ".config.JOB_ROUTER.limit").write_text("LIMIT = 2\n")
    root = tools.root_config(scratch, "LIMIT = 1\nuse FEATURE : Remote_Config\n")
    assert compare(root, "-subsystem", "JOB_ROUTER", "LIMIT") == "2\n"


@pytest.mark.parametrize(
    "arguments",
    [
        "A b nothing",
        "-raw b nothing empty",
        "-raw -v b",
        "-v block spool job_queue_log minute empty",
        "-ev b",
        "-co",
        "-config A",
        "-d ^[ab]$ ^block",
        "-d -ex ^[ab]$ ^block",
        "-d -ex -v ^[ab]$ ^block ^hour$",
        "-sum",
        "-sub SCHEDD A",
        "-macro $(b)/$(nothing:x)",
        "-check-if $(A)",
    ],
)
def test_flags(compare, scratch, arguments):
    (scratch / "extra").write_text("b = $(A) + 1\nblock @=x\n  1 $(A)\n  2\n@x\nempty =\nMINUTE = 60\n")
    root = tools.root_config(scratch, f"A = 1\nSCHEDD.A = 2\ninclude : {scratch}/extra\n")
    assert compare(root, *arguments.split())
