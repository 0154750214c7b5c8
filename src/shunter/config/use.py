"""Apply the line `use CATEGORY : Name(arguments), ...`, which stands for a template of settings."""

import re
from collections.abc import Iterator

from shunter.config.errors import ConfigError, excerpt
from shunter.config.macros import MacroScope
from shunter.config.templates import TEMPLATES, Use

_HEAD = re.compile(r"[\s,]*+([^\s,(]*+)\s*+")
_BRACKET = re.compile(r"[()]")
_CATEGORIES = "ROLE, FEATURE, POLICY and SECURITY"
_BY_KEY = {name.lower(): name for name in TEMPLATES}


def uses(category: str, names: str, scope: MacroScope) -> Iterator[tuple[str, str, str]]:
    """Template, name and value of each setting. Store each before taking the next, which may depend on it."""
    for name, arguments in _calls(names):
        template = _BY_KEY.get(f"{category}:{name}".lower())
        if template is None:
            known = ", ".join(template_names(category))
            raise ConfigError(
                f"unknown template {excerpt(f'{category}:{name}')}",
                help=f"known in this category: {known}" if known else f"the categories are {_CATEGORIES}",
                rule="template",
            )
        for setting in TEMPLATES[template](Use(template, arguments, scope)):
            yield template, *setting


def template_names(category: str) -> list[str]:
    """The templates of a category, sorted."""
    prefix = f"{category.upper()}:"
    return sorted((name.removeprefix(prefix) for name in TEMPLATES if name.startswith(prefix)), key=str.lower)


def is_template(text: str) -> bool:
    """Whether `CATEGORY` or `CATEGORY:Name` exists."""
    category, _, name = text.partition(":")
    return text.lower() in _BY_KEY if name else bool(template_names(category))


def _calls(text: str) -> Iterator[tuple[str, str]]:
    position = 0
    while (head := _HEAD.match(text, position)) and (head[1] or head.end() < len(text)):
        position, arguments = head.end(), ""
        if text.startswith("(", position):
            depth = 0
            for bracket in _BRACKET.finditer(text, position):
                depth += 1 if bracket[0] == "(" else -1
                if not depth:
                    break
            else:
                raise ConfigError(f"the arguments of {excerpt(head[1])} lack a `)`", rule="template")
            position, arguments = bracket.end(), text[position + 1 : bracket.start()]
        yield head[1], arguments
