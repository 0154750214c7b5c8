"""The page of each rule, for `shunter check --rule` and for docs/rules.md. The text is in pages.toml."""

import textwrap
import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_INTRODUCTION = """\
# Rules

What [`shunter check`](check.md) looks for. `shunter check --rule NAME` prints one of these pages.
An example shows only the lines that matter; most are lines of a route.
A *safe* fix is applied by `--fix`; an *unsafe* one changes routing, and needs `--unsafe-fixes` as well.

<!-- Made from src/shunter/lint/pages.toml by `python -m shunter.lint.pages > docs/rules.md`. -->
"""


class Page(NamedTuple):
    """The documentation of one rule. `job` has the attributes of a sample job, if the example needs one."""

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
        job = f", for a job with `{'`, `'.join(self.job.splitlines())}`" if self.job else ""
        return (
            f"{heading} {self.name}\n\n{self.summary}. Severity: {self.severity}. Fix: {self.fix}.\n\n"
            f"{self.text.strip()}\n\nWrong{job}:\n\n{_example(self.bad)}\n\nRight:\n\n{_example(self.good)}\n"
        )


def _example(text: str) -> str:
    return textwrap.indent(text.strip("\n"), "    ")


@cache
def pages() -> dict[str, Page]:
    """Every rule's page, by the rule's name."""
    groups = tomllib.loads(files(__package__).joinpath("pages.toml").read_text(encoding="utf-8"))
    return {
        name: Page(name, group, **page) for group, rules in groups.items() for name, page in rules.items()
    }


def manual() -> str:
    """The text of docs/rules.md."""
    parts = [_INTRODUCTION, "| Rule | Finds |\n|---|---|"]
    parts[-1] += (
        "".join(f"\n| [{page.name}](#{page.name}) | {page.summary} |" for page in pages().values()) + "\n"
    )
    group = ""
    for page in pages().values():
        if page.group != group:
            parts.append(f"## {(group := page.group)}\n")
        parts.append(page.markdown("###"))
    return "\n".join(parts)


if __name__ == "__main__":
    print(manual(), end="")
