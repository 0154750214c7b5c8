"""Carry macros through the ClassAd parser, so that the new routes still say `$(NAME)`.

HTCondor expanded an old route before it parsed it, and expands a transform statement by statement. A macro
that means the same either way is replaced by a placeholder until the text is printed. Any other is expanded.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from shunter.classad.syntax.nodes import Call, Literal, Node, Record, walk
from shunter.classad.syntax.parser import ParseError, parse, parse_whole
from shunter.config.errors import excerpt
from shunter.config.macros import expand, find_macros
from shunter.config.masking import mask_macros
from shunter.config.scope import MacroScope
from shunter.config.table import Config
from shunter.config.text import SourceText
from shunter.convert.dialect import TOKEN, modernised
from shunter.convert.report import ConversionLog
from shunter.diagnostics import ShunterError, Span
from shunter.routing.route import SETTINGS
from shunter.transform.old_syntax import OldAttribute, OldSyntaxError

# Outside a string it is a call, which is constant as far as any ad is concerned.
_CALL = "shunter_macro_"
_PLACEHOLDER = re.compile(rf"{_CALL}(\d+)\(\)|\ue000(\d+)\ue001")
_BEFORE_OPERAND = frozenset([*"=(,+-*/%<>&|^!~?:{", "?:", "is", "isnt"])
_ROUTE_VARIABLES = frozenset(name.lower() for name in SETTINGS)
_NEEDS_DEFINITION = (
    "name the file that defines it too, or convert the output of `condor_ce_config_val -summary`"
)


def is_placeholder(node: Node) -> bool:
    """Whether the node is the dummy call that `MacroMasker` put in place of a `$(...)` macro."""
    return isinstance(node, Call) and node.name.startswith(_CALL)


def names_in(text: str) -> Iterator[str]:
    """The settings that the macros in `text` may read."""
    for macro in find_macros(text):
        if macro.function != "ENV" and not macro.is_dollar:
            yield macro.body.partition(",")[0].strip()
            yield from names_in(macro.default or "")


def settings_read(lines: list[str], config: Config) -> set[str]:
    """The lower-case names of the settings that these lines read, directly or through other macros."""
    scope = _RecordingScope(config)
    for line in lines:
        for macro in mask_macros(line).outermost():
            # A macro may need a job or a route's variable.
            with suppress(ShunterError):
                expand(line[macro.start : macro.end], scope)
    return scope.names


class _RecordingScope(MacroScope):
    def __init__(self, config: Config) -> None:
        self.names: set[str] = set()
        self._config = config

    def lookup(self, name: str) -> str | None:
        self.names.add(name.lower())
        return self._config.raw(name)


class MacroMasker:
    """Replaces macros with placeholders before parsing, and puts them back in the printed text.

    Macros named in `omitted` (lower case) expand to nothing; `met` holds those of them that were seen.
    """

    def __init__(self, config: Config, report: ConversionLog, omitted: frozenset[str] = frozenset()) -> None:
        self.met: set[str] = set()
        self._config = config
        self._report = report
        self._omitted = omitted
        self._kept: list[SourceText] = []

    def masked(self, source: SourceText) -> SourceText:
        """Prepare a setting's old-syntax text for the ClassAd parser.

        A macro that would mean the same in a transform becomes a placeholder, and any other is expanded.
        Syntax that has changed since HTCondor 23.0 is rewritten.
        """
        _refuse_placeholders(self._value(source), source)
        place = _MaskedText()
        self._mask(source, place)
        return modernised(SourceText.join(place.parts))

    def unmasked(self, source: SourceText) -> SourceText:
        """Prepare the text of a routes file or command for parsing, without masking its macros.

        HTCondor did not expand macros in such text.
        """
        _refuse_placeholders(source.text, source)
        return modernised(source)

    def restored(self, text: str) -> str:
        """The text with each placeholder replaced by its macro."""
        return _PLACEHOLDER.sub(lambda found: self._macro(found).text, text)

    def written_out(self, attribute: OldAttribute, reason: str) -> OldAttribute:
        """Expand all the macros in the attribute, and warn of each.

        `reason` tells the user why that is needed. Raises OldSyntaxError if one is not defined.
        """
        for macro in self._macros_in(attribute.source):
            if self._undefined(macro.text):
                message = f"the value of `{macro.text}` is needed, because {reason}, but it is not defined"
                raise OldSyntaxError(message, macro.span(), _NEEDS_DEFINITION)
            message = f"`{macro.text}` is written out as {excerpt(self._value(macro))}, because {reason}"
            is_detected = not all(map(self._config.definition, names_in(macro.text)))
            help = (
                "check that the CE's host has this value" if is_detected else "repeat any later change here"
            )
            self._report.warn("macro-written-out", message, macro.span(), help)
        return self._expanded(attribute, lambda macro: True)

    def opened(self, attribute: OldAttribute) -> OldAttribute:
        """Return the attribute with its macros expanded, except those that are undefined or one literal."""
        return self._expanded(attribute, lambda macro: not self._is_literal(macro))

    def text_of(self, source: SourceText) -> str:
        """The text with each placeholder replaced by its macro's value."""
        return _PLACEHOLDER.sub(lambda found: self._value(self._macro(found)), source.text)

    def is_whole(self, node: Node) -> bool:
        """Whether the macro behind a placeholder node is known to expand to a single literal."""
        assert isinstance(node, Call)
        macro = self._kept[int(node.name.removeprefix(_CALL))]
        return not self._undefined(macro.text) and self._is_literal(macro)

    def _is_literal(self, macro: SourceText) -> bool:
        return bool(self._undefined(macro.text)) or isinstance(
            parse_whole(self._value(macro), old=False), Literal | None
        )

    def _macro(self, placeholder: re.Match[str]) -> SourceText:
        return self._kept[int(placeholder[1] or placeholder[2])]

    def _macros_in(self, source: SourceText) -> list[SourceText]:
        return [self._macro(found) for found in _PLACEHOLDER.finditer(source.text)]

    def _expanded(self, attribute: OldAttribute, chosen: Callable[[SourceText], bool]) -> OldAttribute:
        def replace(found: re.Match[str]) -> str:
            macro = self._macro(found)
            return self._value(macro) if chosen(macro) else found[0]

        text = _PLACEHOLDER.sub(replace, attribute.source.text)
        if text == attribute.source.text:
            return attribute
        try:
            return OldAttribute(attribute.name, parse(text), SourceText.placed(text, attribute.span))
        except ParseError as error:
            raise OldSyntaxError(f"{excerpt(text)} does not parse: {error.message}", attribute.span) from None

    def _value(self, source: SourceText) -> str:
        try:
            return expand(source.text, self._config)
        except ShunterError as error:
            error.span = error.span or source.span()
            raise

    def _undefined(self, text: str) -> list[str]:
        plain = [macro for macro in find_macros(text) if not macro.function and macro.default is None]
        return [each.body for each in plain if not each.is_dollar and self._config.raw(each.body) is None]

    def _mask(self, source: SourceText, place: "_MaskedText") -> None:
        position = 0
        for macro in mask_macros(source.text).outermost():
            start, end = macro.start, macro.end
            place.add(source.slice(position, start))
            self._place(source.slice(start, end), source.text[end : end + 1], place)
            position = end
        place.add(source.slice(position))

    def _place(self, macro: SourceText, following: str, place: "_MaskedText") -> None:
        name, span = macro.text[2:-1].lower(), macro.span()
        if place.within == "/":
            place.add(macro)
        elif name in self._omitted:
            self.met.add(name)
        elif self._can_stay(macro, following, place):
            self._warn_if_undefined(macro.text, "it is kept, and must be defined where the routes run", span)
            number = len(self._kept)
            self._kept.append(macro)
            place.add(
                SourceText.placed(f"\ue000{number}\ue001" if place.within else f"{_CALL}{number}()", span)
            )
        elif (source := self._config.source(name.partition(":")[0])) and source.size and macro.text[1] == "(":
            self._mask(source, place)
        else:
            self._warn_if_undefined(macro.text, "whatever it holds is missing from the output", span)
            place.add(SourceText.placed(self._value(macro), span))

    def _warn_if_undefined(self, text: str, outcome: str, span: Span) -> None:
        for name in self._undefined(text):
            if name.lower() not in self.met:
                self.met.add(name.lower())
                self._report.warn(
                    "undefined-macro", f"`{name}` is not defined; {outcome}", span, _NEEDS_DEFINITION
                )

    def _can_stay(self, macro: SourceText, following: str, place: "_MaskedText") -> bool:
        """Whether the macro means the same when a transform expands it, statement by statement."""
        value = self._value(macro)
        names = [name.lower() for name in names_in(macro.text)]
        is_undefined = bool(self._undefined(macro.text))
        # In a transform, these names would mean the job's attributes or the route's own variables.
        if any(name.startswith("my.") for name in names) or macro.text.upper() == "$(DOLLAR)":
            return False
        if not is_undefined and any(
            name in _ROUTE_VARIABLES or name.startswith("default_") for name in names
        ):
            return False
        if place.within:
            return place.within == '"' and not re.search(r'["\\\n]', value)
        if place.last not in _BEFORE_OPERAND or re.match(r'[\w(."$]', following):
            return False
        if is_undefined:
            return True
        node = (
            None
            if re.search(r"[\\\n]|\?\s*:|//|/\*|(?i:AuthToken)", value)
            else parse_whole(value, old=False)
        )
        return node is not None and not any(isinstance(part, Record) for part in walk(node))


def _refuse_placeholders(text: str, source: SourceText) -> None:
    if found := _PLACEHOLDER.search(text):
        raise OldSyntaxError(f"{found[0]!a} is reserved for the conversion's own use", source.span())


class _MaskedText:
    """Masked text as it is built up.

    It ends after the token `last`, or `within` a string ("), a quoted name (') or a comment (/).
    """

    def __init__(self) -> None:
        self.parts: list[SourceText] = []
        self.last = self.within = ""
        self._opening = ""

    def add(self, part: SourceText) -> None:
        self.parts.append(part)
        text, self._opening = self._opening + part.text, ""
        for token in TOKEN.finditer(text):
            if token["open"] is not None or (token[0].startswith("//") and token.end() == len(text)):
                self._opening = token[0][:2] if token[0][0] == "/" else token[0][0]
                break
            if not token["comment"]:
                self.last = token[0].lower()
        self.within = self._opening[:1]
