"""A pattern's regular language holds just the subjects in which PCRE2 finds a match."""

import random
import time

import pytest

from shunter.classad.eval.regex import PatternError, compile_pattern
from shunter.smt.backend import Backend
from shunter.smt.patterns import search_language
from shunter.smt.strings import is_in
from shunter.smt.terms import string
from tests.smt.support import ROUNDS

PIECES = [
    r"a",
    r"a",
    r"b",
    r"B",
    r"1",
    r"-",
    r"/",
    r".",
    r".",
    r"^",
    r"^",
    r"$",
    r"$",
    r"|",
    r"|",
    r"(",
    r"(",
    r")",
    r")",
    r"(?:",
    r"(?i)",
    r"(?-i)",
    r"(?i:",
    r"(?=",
    r"(?!",
    r"(?<n>",
    r"*",
    r"+",
    r"?",
    r"*?",
    r"{2}",
    r"{1,}",
    r"{0,2}",
    r"{",
    r"}",
    r"]",
    r"[ab]",
    r"[^a]",
    r"[a-c]",
    r"[]a]",
    r"[^]]",
    r"[a-]",
    r"[\d_]",
    r"[[:upper:]]",
    r"[^[:lower:]]",
    r"[\W]",
    r"[A-a]",
    r"\d",
    r"\D",
    r"\w",
    r"\s",
    r"\b",
    r"\B",
    r"\.",
    r"\/",
    r"\x41",
    r"\z",
    r"\A",
    r"++",
    r"\1",
    r"(?<=a)",
    r"\Qa.\E",
    r"{,2}",
    r"é",
    r"#",
]
LETTERS = ["a", "a", "b", "A", "B", "1", "-", "/", ".", " ", "_", "]", "{", "é", "\n"]


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_the_language_agrees_with_pcre2(seed):
    generator, backend, compared = random.Random(seed), Backend(), 0
    while compared < 40:
        pattern = "".join(generator.choices([*PIECES, " "], k=generator.randint(1, 6)))
        options = generator.choice(["", "", "", "i", "s", "x", "m"])
        try:
            compiled = compile_pattern(pattern, options)
        except PatternError:
            continue
        if (language := search_language(pattern, options)) is None:
            continue
        compared += 1
        for _ in range(8):
            subject = "".join(generator.choices(LETTERS, k=generator.randint(0, 4)))
            is_found = backend.check([is_in(string(subject), language)], time.process_time() + 60)
            assert is_found == (compiled.search(subject) is not None), (pattern, options, subject)


@pytest.mark.parametrize(
    "pattern", [r"^/cms/Role=(pilot|prod\w*)$", r"(^|,)atlas($|,)", r"(?i)\bgpu\d{1,2}\b", r"^(?!test).+"]
)
def test_the_patterns_that_sites_write_are_regular(pattern):
    assert search_language(pattern) is not None


@pytest.mark.parametrize("pattern", [r"(a+)\1", r"(?<=a)b", r"a++a", r"(?>a|ab)c", r"(a(?1)?b)"])
def test_other_patterns_are_left_to_the_engine(pattern):
    assert search_language(pattern) is None
