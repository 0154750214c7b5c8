"""Names resolve between two matched ads as in HTCondor.

No 25.7.2 tool prints a value in a match, so the oracle here is the library in the `htcondor` wheel.
"""

import random

import classad2

# Importing it switches the library to the old ClassAd scoping that HTCondor's daemons use.
import htcondor2  # noqa: F401

from tests.classad.support import read_ad, value_of

FORMS = [
    *("{}", "{}", "MY.{}", "TARGET.{}", "other.{}", "self.{}", ".{}", "[ k = {} ].k", "[ k = TARGET.{} ].k"),
    *("[ k = MY.{} ].k", "Nested.{}", "TARGET.Nested.{}", "{{ {} }}[0]", "sum({{ {} }})", 'eval("{}")'),
    *("TARGET.Items[0] + {}", "sum(TARGET.Items) + {}", "countMatches({} > 50,TARGET.Ads)"),
]


def random_ad(rng):
    def expression(names):
        return (
            rng.choice(FORMS[:5]).format(rng.choice(names))
            if names and rng.random() < 0.6
            else rng.randrange(100)
        )

    lines = [
        f"{name} = {expression('abcd'[:index])}" for index, name in enumerate("abcd") if rng.random() < 0.7
    ]
    lines += [f"Nested = [ d = {expression('abc')} ]", f"Items = {{ {expression('abcd')} }}"]
    return [*lines, f"Ads = {{ Nested,[ c = {expression('ab')} ] }}"]


def test_names_in_a_match():
    rng = random.Random(1)
    defined = 0
    for _ in range(300):
        ads = random_ad(rng), random_ad(rng)
        ours = [read_ad("\n".join(lines)) for lines in ads]
        theirs = [classad2.ClassAd(f"[{'; '.join(lines)}]") for lines in ads]
        for form in FORMS:
            text = f'string({form.format(rng.choice("abcd"))}) ?: "none"'
            theirs[0]["Probe"] = classad2.ExprTree(text)
            value = value_of(text, *ours)
            assert value == classad2.ExprTree("Probe").eval(*theirs), (text, ads)
            defined += value != "none"
    assert defined > 2000
