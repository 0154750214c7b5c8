from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.config.iteration import MAX_ITEM_LENGTH, Iteration, IterationError
from shunter.diagnostics import Span

SPAN = Span("job.sub", 3)


def turns(text, *following, folder=""):
    iteration = Iteration(text, iter(following), SPAN, str(folder))
    return [(row, step, *variables.values()) for row, step, variables in iteration]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [(0, 0)]),
        ("0", []),
        ("1 + 1", [(0, 0), (0, 1)]),
        ("in (a, b c)", [(0, 0, "a"), (1, 0, "b"), (2, 0, "c")]),
        ("2 x IN a", [(0, 0, "a"), (0, 1, "a")]),
        ("x2 in(a)", [(0, 0, "a")]),
        ("x in ()", []),
        ("x in [1] (a b c)", [(1, 0, "b"), (2, 0, "c")]),
        ("x in [::2] (a b c)", [(0, 0, "a"), (2, 0, "c")]),
        ("x in [:-2] (a b c)", [(0, 0, "a")]),
        ("x, y from (a  b, c d)", [(0, 0, "a", "b, c d")]),
        ("x y z from (a,,c)", [(0, 0, "a", "", "c")]),
        ("x y from (a)", [(0, 0, "a", "")]),
        ("x y from (a b\x1fc)", [(0, 0, "a b", "c")]),
        ("x y from table(csv, sep=;) (a b; c)", [(0, 0, "a b", "c")]),
    ],
)
def test_forms(text, expected):
    assert turns(text) == expected


def test_an_open_list_takes_lines_up_to_its_end():
    following = iter([" a 1", "# no", "", "b 2", ")", "next"])
    iteration = Iteration("Name, n from (", following, SPAN)
    assert [variables for _, _, variables in iteration] == [{"name": "a", "n": "1"}, {"name": "b", "n": "2"}]
    assert list(following) == ["next"]


@pytest.mark.parametrize("saved", ["a 1\nb 2\n", "\ufeffa 1\r\nb 2\r\n\r\n", "a\u00a01\n\n b \\\n 2"])
def test_items_as_people_save_them(saved, tmp_path):
    (tmp_path / "list").write_bytes(saved.encode())
    assert turns("x,y from list", folder=tmp_path) == [(0, 0, "a", "1"), (1, 0, "b", "2")]


def test_a_table_names_its_variables(tmp_path):
    (tmp_path / "t.csv").write_text("Sample,size\nx y, 2\n")
    iteration = Iteration("from table t.csv", iter(()), SPAN, str(tmp_path))
    assert [variables for _, _, variables in iteration] == [{"sample": "x y", "size": "2"}]


def test_matching(tmp_path):
    for name in ("b.dat", "a.dat", ".hidden.dat"):
        (tmp_path / name).touch()
    (tmp_path / "c.dat").mkdir()
    found = {
        only: [turn[2] for turn in turns(f"matching {only} *.dat a.* none", folder=tmp_path)]
        for only in ("", "files", "dirs")
    }
    assert found == {"": ["a.dat", "b.dat", "c.dat/"], "files": ["a.dat", "b.dat"], "dirs": ["c.dat/"]}


def test_a_huge_count_streams():
    assert [step for _, step, _ in islice(Iteration("1000000000", iter(()), SPAN), 2)] == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x", "`x` is not a count"),
        ("-1", "out of range"),
        ("3000000000", "out of range"),
        ("x in", "nothing follows"),
        ("x in (", "never closed"),
        ("x in [::0] (a)", "not a slice"),
        ("x in files (a)", "cannot follow"),
        ("x from table(colour=red) t", "not a table option"),
        ("x from missing.txt", "cannot read the items"),
        ("x from long", "not a list of items"),
        ("x from ls |", "does not run"),
    ],
)
def test_mistakes(text, message, tmp_path):
    (tmp_path / "long").write_text("a" * (MAX_ITEM_LENGTH + 1))
    with pytest.raises(IterationError, match=message) as raised:
        turns(text, folder=tmp_path)
    assert raised.value.span == SPAN


@given(st.integers(-6, 6) | st.none(), st.integers(-6, 6) | st.none(), st.integers(1, 3))
def test_slices_are_pythons(start, stop, step):
    bounds = f"{start}:{stop}:{step}".replace("None", "")
    assert [turn[2] for turn in turns(f"in [{bounds}] (a b c d)")] == list("abcd"[start:stop:step])
