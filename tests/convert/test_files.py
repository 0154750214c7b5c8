"""Which routes come out, under which names, from which kinds of input."""

import sys

import pytest

from shunter.routing.loading import load_router
from tests.convert.generator import OldRoutes


def entries(*routes):
    ads = (f"[ TargetUniverse = 5; {each} ]" if each[:1].isalpha() else each for each in routes)
    return "JOB_ROUTER_ENTRIES @=jre\n" + "\n".join(ads) + "\n@jre\n"


def named(*names):
    return entries(*(f'name = "{name}"' for name in names))


def test_unlisted_routes_keep_their_hash_order(convert):
    assert convert(named("zz", "b", "Aa", "mm")).names == ["b", "Aa", "mm", "zz"]


def test_a_list_picks_and_orders(convert):
    converted = convert(named("a", "b", "c") + "JOB_ROUTER_ROUTE_NAMES = C, gone, a\n")
    assert converted.names == ["c", "a"]
    assert converted.body("b")
    assert len(converted.reported("unused-route")) == len(converted.reported("listed-undefined")) == 1


def test_names_that_no_setting_can_have(convert):
    converted = convert(named("a b", "a-b", "a_b", "names", "é"))
    assert sorted(converted.names) == ["Route4", "Route5", "a_b", "a_b_2", "a_b_3"]
    assert len(converted.reported("renamed-route")) == 4


def test_unnamed_routes(convert):
    converted = convert(entries('[ GridResource = "batch slurm" ]', "set_a = 1"))
    assert sorted(converted.names) == ["Route2", "batch_slurm"]


@pytest.mark.parametrize(("extra", "winner"), [("", "SET x 2"), ("OverrideRoutingEntry = false", "SET x 1")])
def test_two_routes_of_one_name(convert, extra, winner):
    converted = convert(entries('name = "a"; set_x = 1', f'name = "a"; set_x = 2; {extra}'))
    assert converted.names == ["a"]
    assert winner in converted.body("a")
    assert converted.body("a_2")


def test_routes_that_were_never_used_stay_unused(convert):
    converted = convert(entries('name = "a"', '[ name = "nowhere" ]', ",", 'name = "late"'))
    assert converted.names == ["a"]
    assert len(converted.reported("unused-route")) == 2


def test_defaults_lie_under_each_route(convert):
    defaults = "JOB_ROUTER_DEFAULTS = $(JOB_ROUTER_DEFAULTS) [ set_x = 1; eval_set_y = 1 ] [ set_x = 2 ]\n"
    converted = convert(defaults + entries('name = "a"; set_y = 3', 'name = "b"; SET_X = 4'))
    assert converted.body("a")[1:] == ["SET x 2", "SET y 3", "EVALSET y 1"]
    assert converted.body("b")[1:] == ["SET x 4", "EVALSET y 1"]
    assert not converted.reported("stock-transforms")


def test_defaults_that_replace_the_ces_need_no_brackets(convert):
    converted = convert("JOB_ROUTER_DEFAULTS = MaxJobs = 5;\n" + named("a"))
    assert "MaxJobs = 5" in converted.body("a")
    assert converted.reported("stock-transforms")


def test_both_syntaxes_side_by_side(convert):
    text = entries('name = "a"', 'name = "b"', "\nNAME c\nUNIVERSE 5\nSET x 1\nTRANSFORM") + (
        "JOB_ROUTER_ROUTE_b = UNIVERSE 5\n"
        "JOB_ROUTER_ROUTE_d = [ TargetUniverse = 5; set_RequestMemory = 1 ]\n"
        "JOB_ROUTER_ROUTE_NAMES = d c b a\n"
    )
    converted = convert(text)
    assert converted.names == ["d", "c", "b", "a"]
    assert "JOB_ROUTER_ROUTE_b = UNIVERSE 5" in converted.text
    assert converted.body("c") == ["UNIVERSE 5", "SET x 1"]
    assert converted.body("d") == ["TargetUniverse = 5", "SET RequestMemory 1"]


def test_a_sites_own_transforms_start_to_apply(convert):
    text = named("a") + "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Base Mine\n"
    assert ["Mine" in message for message in convert(text).reported("changed-value")] == [True]


def test_a_fragment_says_that_it_is_one(convert):
    assert convert("JOB_ROUTER_ENTRIES = $(JOB_ROUTER_ENTRIES) [ TargetUniverse = 5 ]\n").reported(
        "partial-input"
    )


def test_an_entries_file_keeps_its_macros_for_the_job(convert, tmp_path):
    (tmp_path / "routes").write_text('[ name = "f"; TargetUniverse = 5; set_x = "$(MY.Owner)" ]\n')
    converted = convert("JOB_ROUTER_ENTRIES_FILE = routes\n" + named("a"))
    assert sorted(converted.names) == ["a", "f"]
    assert 'SET x "$(MY.Owner)"' in converted.body("f")


def test_a_command_runs_only_if_allowed(convert, shunter, tmp_path):
    (tmp_path / "print.py").write_text("open('ran', 'w'); print('[ name = \"c\"; TargetUniverse = 5 ]')")
    (tmp_path / "old.conf").write_text(text := f"JOB_ROUTER_ENTRIES_CMD = {sys.executable} print.py\n")
    assert "old.conf:1" in shunter("convert", "old.conf").err
    assert not (tmp_path / "ran").exists()
    assert convert(text, "--allow-commands").names == ["c"]


def test_a_file_saved_on_windows(convert):
    text = "# Why.\n" + entries('name = "a"; set_x = 1')
    assert convert("\ufeff" + text.replace("\n", "\r\n")).text == convert(text).text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (entries('name = "a"', "set_x = 1 set_y = 2"), "old.conf:3"),
        ("JOB_ROUTER_ENTRIES = [ a = 1; \\\n b = 2;\n c = 3; ]\n", "missing `\\`"),
        (entries('name = "a"', "  set_x = 1; SETT a ]"), "old.conf:3"),
        (entries('name = "a"', " junk here"), "old.conf:3"),
        (entries("Requirements = $(UNKNOWN)"), "`$(UNKNOWN)` is needed"),
        (entries('set_x = strcat("a\\nb")'), "line break"),
        ("A = $(B)\nB = $(A)\n" + entries("set_x = $(A)"), "circle"),
        (entries(";".join(f"a{n} = a{n + 1} + a{n + 1}" for n in range(40)) + "; eval_set_x = a0"), "parts"),
        (entries("set_x = shunter_macro_7()"), "reserved"),
        ("JOB_ROUTER_ENTRIES_FILE = missing\n", "cannot read"),
        ("JOB_ROUTER_DEFAULTS = [ a = 1 ]\n", "nothing in the old syntax"),
    ],
)
def test_errors_leave_no_output(shunter, tmp_path, text, expected):
    (tmp_path / "old.conf").write_text(text)
    result = shunter("convert", tmp_path / "old.conf")
    assert (result.status, result.out) == (2, "")
    assert expected in result.err


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "config.d").mkdir()
    (folder / "10-old.conf").write_text(named("a"))
    (folder / "50-names.conf").write_text("JOB_ROUTER_ROUTE_NAMES = a\n")
    (folder / "60-more.conf").write_text("JOB_ROUTER_ROUTE_NAMES = $(JOB_ROUTER_ROUTE_NAMES) a\n")
    (folder / "70-names.conf.rpmsave").write_text("JOB_ROUTER_ROUTE_NAMES = a\n")
    return folder


@pytest.mark.parametrize("source", ["10-old.conf", ""])
@pytest.mark.parametrize(("output", "warnings"), [("", 1), ("20-new.conf", 1), ("55-new.conf", 0)])
def test_a_later_file_that_would_override_the_output(shunter, folder, source, output, warnings):
    result = shunter("convert", folder / source, *(["-o", folder / output] if output else []))
    assert (
        result.err.count("overridden-later") == result.err.count("`50-names.conf` is read after") == warnings
    )
    assert "JOB_ROUTER_ROUTE_a" in ((folder / output).read_text() if output else result.out)


def test_a_summary_names_its_files(convert):
    converted = convert(
        "#\n# from /etc/condor-ce/config.d/01-site.conf\n#\nLOCAL_CONFIG_FILE = missing|\nN = 1\n"
        f"#\n# from /etc/condor-ce/config.d/10-old.conf\n#\nM = 2\n{entries('set_x = $(N) + $(M)')}"
        "#\n# from /etc/condor-ce/config.d/99-local.conf\n#\nJOB_ROUTER_ROUTE_NAMES = entries:0\n"
    )
    assert "99-local.conf" in converted.reported("overridden-later")[0]
    assert ("\nM = 2" in converted.text, "\nN = 1" in converted.text, "from /" in converted.text) == (
        True,
        False,
        False,
    )


def test_no_file_is_overwritten(shunter, folder):
    assert shunter("convert", folder, "-o", folder / "10-old.conf").status == 2
    assert (folder / "10-old.conf").read_text() == named("a")


def test_the_stand_in_converts_too(shunter, folder, monkeypatch):
    expected = shunter("convert", folder / "10-old.conf").out
    assert shunter("transform-ads", "-convert:file", folder / "10-old.conf")[:2] == (0, expected)
    (root := folder.parent / "root").write_text(
        f"JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\nLOCAL_CONFIG_DIR = {folder}\n"
    )
    monkeypatch.setenv("CONDOR_CONFIG", str(root))
    assert "JOB_ROUTER_ROUTE_a @=end" in shunter("transform-ads", "-conv").out


@pytest.mark.parametrize("seed", range(25))
def test_random_routes_all_load(convert, tmp_path, seed):
    text = OldRoutes(seed, ce=True).config()
    converted = convert(text)
    (tmp_path / "new.conf").write_text(converted.text)
    assert converted.text.count("\nJOB_ROUTER_ROUTE_") - 1 == text.count("TargetUniverse") + text.count(
        "GridResource"
    )
    router = load_router(["new.conf"]).refuse_if_broken()
    assert [route.name for route in router.table.order] == converted.names


def test_every_bad_route_is_named_at_once(shunter, tmp_path):
    (tmp_path / "old.conf").write_text(
        """JOB_ROUTER_DEFAULTS = $(JOB_ROUTER_DEFAULTS) [ a = ] [ b = 1 ]
        JOB_ROUTER_ENTRIES @=jre
        [ name = "A" set_x = 1; ]
        [ name = "B"; set_y = list[1][2]; ] /* fine */
        [ name = "C"; set_y = (1; ]
        [ name = "D"; Requirements = $(UNKNOWN); ]
        [ name = "E"; set_y = "open; ]
        [ name = "F"; set_y = 1; ]
        @jre
        JOB_ROUTER_ROUTE_G = [ set_a = * ]
        JOB_TRANSFORM_H = [ set_a = ; ]
        """
    )
    result = shunter("convert", tmp_path / "old.conf")
    assert (result.status, result.out) == (2, "")
    lines = [line.split(":")[-2] for line in result.err.split("\n") if "-->" in line]
    assert lines == ["1", "3", "5", "6", "7", "10", "11"]
    assert "this string is not closed" in result.err
