"""The page of each rule, for `shunter check --rule` and for docs/rules.md. The text is in pages.toml."""

import tomllib
from difflib import unified_diff
from functools import cache
from importlib.resources import files
from itertools import groupby, islice
from typing import NamedTuple

_INTRODUCTION = """\
# Rules

What [`shunter check`](check.md) looks for. `shunter check --rule NAME` prints one of these pages.
In an example `-` marks a wrong line and `+` a right one; most are lines of a route.
A *safe* fix is applied by `--fix`; an *unsafe* one changes routing, and needs `--unsafe-fixes` as well.

<!-- Made from src/shunter/lint/pages.toml by `python -m shunter.lint.pages > docs/rules.md`. -->
"""


class Page(NamedTuple):
    """The documentation of one lint rule, with a `bad` and a `good` example configuration.

    `job` holds the attributes of a sample job, if the example needs one. `group` is the rule's section in the
    manual, and `fix` says in words whether its automatic repair is safe.
    """

    name: str
    group: str
    summary: str
    severity: str
    text: str
    bad: str
    good: str
    fix: str = "none"
    job: str = ""

    def markdown(self, heading: str = "#") -> str:
        """The page as Markdown, under a heading of the given level."""
        fix = f" Fix: {self.fix}." * (self.fix != "none")
        job = f"\nFor a job with `{'`, `'.join(self.job.splitlines())}`:" if self.job else ""
        return (
            f"{heading} {self.name}\n\n{self.summary}. Severity: {self.severity}.{fix}\n\n"
            f"{self.text.strip()}{job}\n\n```diff\n{_example(self.bad, self.good)}\n```\n"
        )


def _example(bad: str, good: str) -> str:
    """The wrong lines and the right ones, with one line around them."""
    lines = unified_diff(bad.strip("\n").split("\n"), good.strip("\n").split("\n"), n=1, lineterm="")
    return "\n".join("..." if line.startswith("@@") else line for line in islice(lines, 3, None))


@cache
def pages() -> dict[str, Page]:
    """Every rule's page, by the rule's name."""
    groups = tomllib.loads(files(__package__).joinpath("pages.toml").read_text(encoding="utf-8"))
    return {
        name: Page(name, group, **page) for group, rules in groups.items() for name, page in rules.items()
    }


def manual() -> str:
    """The text of docs/rules.md."""
    parts = [_INTRODUCTION]
    for group, members in groupby(pages().values(), lambda page: page.group):
        parts += [f"## {group}\n", *(page.markdown("###") for page in members)]
    return "\n".join(parts)


if __name__ == "__main__":
    print(manual(), end="")
