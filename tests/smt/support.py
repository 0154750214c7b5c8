"""Fix the unknown job to a real one, and compare the encoding with the engine."""

import os

from shunter.classad.ad import Ad
from shunter.classad.formats.lines import parse_line
from shunter.smt.expressions import constant_value
from shunter.smt.opaque import is_case
from shunter.smt.terms import all_of
from shunter.smt.values import ABSENT, constant

# A multiplier for the number of random cases.
ROUNDS = int(os.environ.get("SHUNTER_PROOF_ROUNDS", "1"))
# As an ad file has them. None is an attribute that is absent.
BOUNDARY_VALUES = [
    *(None, "undefined", "error", "true", "false"),
    *("0", "1", "-1", "2", "7", "-7", "63", "64", "4294967297", "9007199254740993"),
    *("9223372036854775807", "-9223372036854775807"),
    *("0.0", "0.5", "-0.5", "1.0", "2.5", "3.5", "-2.5", "0.1", "1E+308", "-1E+308", "9.3E+18", "1E-300"),
    *('""', '"a"', '"A"', '"b"', '"ab"', '"_"', '"cms"', '"CMS"', '"7"', '"2.5x"', '"true"', '"é"'),
    *('"a,b"', '" cms , a"', '"x cms"', '"cms001"', '"u@h"'),
    *("{  }", "{ 1,2 }", '{ "a","cms" }', "[ a = 1 ]"),
]


def ad_of(**values):
    return Ad(dict(parse_line(f"{name} = {text}") for name, text in values.items() if text is not None))


def pinned(job, ad, keys):
    """The condition that the unknown job agrees with `ad` on these attributes."""
    cases = {key: constant(constant_value(ad.node(key))) if key in ad else ABSENT for key in keys}
    return all_of(is_case(job.attribute(key), case) for key, case in cases.items())


def is_possible(solver, condition):
    """Whether the condition survives every lemma that the engine can supply."""
    return solver.find(condition, lambda example: False) is not None
