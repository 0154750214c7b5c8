import re
from pathlib import Path

import pytest

import shunter
from shunter.classad.ad import Ad, ExactLine, assignments, make_line, value_line
from shunter.classad.eval.evaluation import evaluate_attribute
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.nodes import Literal
from shunter.classad.views import TrackedAd, derived, overlay


def ad_of(*lines):
    return Ad(dict(map(parse_line, lines)))


@pytest.mark.parametrize(
    ("text", "literal", "string", "integer", "boolean"),
    [
        ('"a\\"b"', 'a"b', 'a"b', None, None),
        ('""', "", "", None, None),
        ("0", 0, None, 0, None),
        ("-3", -3, None, -3, None),
        ("2.5", 2.5, None, None, None),
        ("false", False, None, None, False),
        ("1 + 2", None, None, None, None),
        ('"a" == "b"', None, None, None, None),
    ],
)
def test_typed_getters_accept_only_literals_of_their_type(text, literal, string, integer, boolean):
    ad = ad_of(f"X = {text}")
    assert (ad.literal("x"), ad.string("X"), ad.integer("X"), ad.boolean("X")) == (
        literal,
        string,
        integer,
        boolean,
    )
    assert ad.literal("Y") is None


def test_edits_turn_one_ad_into_another():
    old, new = Ad.of({"A": 1, "B": 2, "C": 3}), Ad.of({"A": 1, "B": 5, "D": 4})
    assert old.edits_to(new) == {**assignments({"B": 5, "D": 4}), "c": None}
    assert old.edited(old.edits_to(new)) == overlay(old, old.edits_to(new)) == new
    assert old == Ad.of({"A": 1, "B": 2, "C": 3})


def test_selecting_and_merging_make_copies():
    ad = Ad.of({"A": 1, "B": 2})
    assert ad.only(["a", "z"]) == ad.without(["b", "z"]) == Ad.of({"A": 1})
    assert ad | Ad.of({"B": 3}) == Ad.of({"A": 1, "B": 3})
    assert ad == Ad.of({"A": 1, "B": 2})


def test_a_tracked_ad_records_inputs_and_leaves_the_original_alone():
    ad = ad_of("A = B + 1", "B = 2", "C = 3", "D = 4")
    tracked = TrackedAd(ad)
    tracked.delete("C")
    tracked.apply(assignments({"D": 9}))
    assert evaluate_attribute(tracked, "A") == 3
    assert ("C" in tracked, "E" in tracked, tracked.integer("D")) == (False, False, 9)
    assert set(tracked.tracker.reads) == {"a", "b", "e"}
    assert not tracked.tracker.read_everything
    assert tracked.copy() == ad_of("A = B + 1", "B = 2", "D = 9")
    assert tracked.tracker.read_everything
    assert (ad.integer("C"), ad.integer("D")) == (3, 4)


def test_a_view_reads_no_more_of_its_base_than_is_read_from_it():
    tracked = TrackedAd(ad_of("A = B", "B = 2", "C = 3"))
    assert evaluate_attribute(overlay(tracked, assignments({"B": 7})), "A") == 7
    assert derived(tracked, lambda key: tracked.line(key) if key != "c" else None).line("C") is None
    assert set(tracked.tracker.reads) == {"a"}


@pytest.mark.parametrize(
    "number", [0.0, -0.0, 2.0, 9.3, -1 / 7, 0.1 + 0.2, 1e16, 1e-300, 1.7976931348623157e308]
)
def test_a_real_gets_the_line_that_printing_its_tree_gives(number):
    assert value_line("A", number) == make_line("A", Literal(number))


def test_lines_that_print_alike_can_differ():
    one, other = value_line("A", 0.1 + 0.2), value_line("A", 0.3)
    assert (type(one), str.__eq__(one, other)) == (ExactLine, True)
    assert one != other
    assert len({one, other, value_line("A", 0.1 + 0.2)}) == 2


def test_only_classad_and_the_replay_loop_know_how_an_ad_is_stored():
    root = Path(shunter.__file__).parent
    users = {
        path.relative_to(root)
        for path in root.rglob("*.py")
        if re.search(r"(?<!self)\._lines\b", path.read_text())
    }
    assert {str(path) for path in users if path.parts[0] != "classad"} == {"transform/replay.py"}
