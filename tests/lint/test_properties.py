import random
import re
from itertools import product

import pytest

from shunter import check
from shunter.classad.ad import Ad
from shunter.classad.eval.context import DEFAULT
from shunter.config.text import SourceText
from shunter.lint.pages import pages
from shunter.transform.condition import Condition
from tests.lint.correct import CORRECT
from tests.lint.mistakes import MISTAKES
from tests.lint.sites import findings, site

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


def test_what_is_called_shadowed_or_constant_is(tmp_path):
    dice = random.Random(1)
    values = product([None, 0, 1, 2, 2.0, 2.5, 3, 4, True, "a"], [None, "a", "A", "b", "c", 1])
    jobs = [
        Ad.of({name: value for name, value in zip("ns", pair, strict=True) if value is not None})
        for pair in values
    ]
    shadowed = 0
    for _ in range(60):
        texts = [condition(dice) for _ in range(4)]
        (file := tmp_path / "site.conf").write_text(site(*(f"REQUIREMENTS {text}" for text in texts)))
        conditions = [Condition(SourceText.of(text, "")) for text in texts]
        firsts = {
            next((at for at, each in enumerate(conditions, 1) if each.holds(job, DEFAULT)), 0) for job in jobs
        }
        for finding in check([file], notes=True):
            if found := re.fullmatch(
                r"route Route(\d) (is reached only when .* full|takes no job.*)", finding.message
            ):
                shadowed += 1
                assert int(found[1]) not in firsts, texts
    assert shadowed > 20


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
