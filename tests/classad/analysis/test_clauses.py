import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.classad.ad import Ad
from shunter.classad.analysis.clauses import examine
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.parser import parse
from shunter.classad.values import ERROR, UNDEFINED


def ad(*lines):
    return Ad(dict(map(parse_line, lines)))


def culprits(condition, my, target=None):
    return [(each.text, each.value) for each in examine(parse(condition), my, target).culprits()]


def test_false_is_told_from_undefined():
    found = culprits("a > 1 && (b > 1 || c > 1) && a < 5", ad("a = 2", "b = 0"))
    assert found == [("b > 1", False), ("c > 1", UNDEFINED)]


def test_an_alternative_that_holds_clears_the_others():
    assert culprits("(b > 1 || a > 1) && a > 5", ad("a = 2", "b = 0")) == [("a > 5", False)]


def test_an_error_spoils_a_later_alternative():
    assert culprits('a == "x" || true', ad("a = 2")) == [('a == "x"', ERROR)]


def test_readings_name_their_ad():
    clause = examine(parse("TARGET.Memory >= Wanted + Spare"), ad("Wanted = 2 * 4"), ad("Memory = 4"))
    assert [(str(each), each.owner) for each in clause.readings] == [
        ("TARGET.Memory is 4", "target"),
        ("Wanted is 8", "my"),
        ("Spare is undefined", ""),
    ]


def test_a_chain_in_the_other_ad_is_opened_from_its_side():
    slot = ad('Start = MY.Cpus > 0 && TARGET.Owner == "bob"', "Cpus = 1")
    (clause,) = examine(parse("TARGET.Start"), ad('Owner = "al"', "Cpus = 0"), slot).culprits()
    assert (clause.text, clause.within, clause.readings[0].owner) == ('TARGET.Owner == "bob"', "Start", "my")


def test_attributes_that_repeat_each_other_do_not_multiply():
    job = ad(*(f"a{n} = a{n + 1} && a{n + 1} && a{n + 1}" for n in range(30)), "a30 = false")
    assert len(culprits("a0", job)) < 100


def test_costly_clauses_are_not_all_evaluated():
    job = ad("costly = " + " + ".join(["one"] * 20_000), "one = 1")
    assert 1 < len(culprits(" || ".join(["costly == 0"] * 1000), job)) < 200


@pytest.mark.usefixtures("lts")
def test_a_cycle_is_named():
    (clause,) = examine(parse("a > 1"), ad("a = b", "b = a")).culprits()
    assert clause.value is ERROR
    assert clause.failure


@given(
    st.recursive(
        st.sampled_from(["true", "false", "undefined", "error", "0", "2", '"s"']),
        lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["&&", "||"]), inner),
    )
)
def test_a_condition_has_culprits_exactly_when_it_fails(condition):
    clause = examine(parse(condition), Ad())
    found = list(clause.culprits())
    assert bool(found) != clause.holds
    assert not any(each.holds or each.parts for each in found)
