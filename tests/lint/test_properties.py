import random
from itertools import product

import pytest

from shunter.classad.ad import Ad
from shunter.classad.eval.context import DEFAULT
from shunter.classad.values import ERROR
from shunter.config.text import SourceText
from shunter.lint.implication import Cover, terms_of
from shunter.lint.pages import pages
from shunter.transform.condition import Condition
from tests.lint.correct import CORRECT
from tests.lint.mistakes import MISTAKES
from tests.lint.sites import findings

OPERATORS = ["==", "!=", "<", "<=", ">", ">=", "=?=", "=!="]
PIECES = [
    *"()\"'$=#;\\ \n?:/[]{}.,@",
    "$(",
    "$(MY.x)",
    "\u00a0",
    "\u201c",
    "\udcff",
    "TARGET.",
    "$INT(",
    "1e999",
]


def condition(dice, depth=2):
    if depth and dice.random() < 0.5:
        return f"({condition(dice, depth - 1)} {dice.choice(['&&', '||'])} {condition(dice, depth - 1)})"
    subject, value = dice.choice(
        [
            (
                dice.choice(["n", "N", "(n ?: 1)", "(n ?: 3)"]),
                dice.choice(["1", "2", "2.0", "3", "undefined", "true"]),
            ),
            ("s", dice.choice(['"a"', '"A"', '"b"', "undefined"])),
        ]
    )
    operator = dice.choice(OPERATORS)
    return dice.choice([f"{subject} {operator} {value}"] * 4 + [f"{value} {operator} {subject}", subject])


def test_what_is_called_shadowed_is():
    dice = random.Random(1)
    values = product([None, 0, 1, 2, 2.0, 2.5, 3, 4, True], [None, "a", "A", "b", "c"])
    jobs = [
        Ad.of({name: value for name, value in zip("ns", pair, strict=True) if value is not None})
        for pair in values
    ]
    conditions = [Condition(SourceText.of(condition(dice), "")) for _ in range(250)]
    matched = [{at for at, job in enumerate(jobs) if each.holds(job, DEFAULT)} for each in conditions]
    # For a job that makes one clause an error, `||` does not go on to the next.
    erring = [{at for at, job in enumerate(jobs) if each.value(job, DEFAULT) is ERROR} for each in conditions]
    terms = [terms_of(each.node) for each in conditions]
    proved = 0
    for first, accepted in enumerate(matched):
        cover = Cover()
        cover.add(terms[first], "first")
        for second in range(len(conditions)):
            if all(map(cover.owner_of, terms[second])):
                proved += 1
                assert matched[second] <= accepted | erring[first], (
                    conditions[first].source.text,
                    conditions[second].source.text,
                )
    assert proved > 2000


@pytest.mark.parametrize("seed", range(10))
def test_mangled_files_give_findings_that_have_pages(seed, tmp_path):
    dice = random.Random(seed)
    texts = [each.text for each in MISTAKES] + CORRECT
    for _ in range(10):
        lines = dice.choice(texts).split("\n")
        lines[1:1] = [dice.choice(dice.choice(texts).split("\n")) for _ in range(2)]
        text = "\n".join(lines)
        at = dice.randrange(len(text))
        for finding in findings(
            tmp_path, text[:at] + dice.choice(PIECES) + text[at:], "RequestCpus = 4", notes=True
        ):
            assert finding.rule in pages()
