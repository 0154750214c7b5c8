"""What a step of submission works with: the file's commands, and the job ad so far."""

from collections.abc import Callable, Iterable
from functools import cache

from shunter.cache import Cache
from shunter.classad.ad import AdView, line_literal, line_node, line_text, value_line
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.nodes import ELVIS, Binary, Conditional, Literal, unwrap
from shunter.classad.syntax.parser import PRECEDENCE, ParseError
from shunter.classad.values import UNDEFINED, Value
from shunter.config.errors import OWN_LINE, excerpt
from shunter.config.numbers import whole_number
from shunter.config.syntax import list_items
from shunter.config.table import Config
from shunter.diagnostics import Finding, ShunterError, warning
from shunter.release import Change
from shunter.submit.command_table import COMMANDS, spellings_in
from shunter.submit.condor_c import is_sent_to_schedd
from shunter.submit.host import Submitter, absolute, size_in_kib
from shunter.submit.variables import Variables
from shunter.submit.versioned_ad import PRESENCE, VersionedAd
from shunter.text import CURLY_QUOTES, WINDOWS_QUOTES

ANY_CURLY_QUOTE = CURLY_QUOTES + WINDOWS_QUOTES
STRAIGHTEN = "it has a curly quote, as word processors type; use straight ones"


class SubmitError(ShunterError):
    """A fault in a submit file that stops its jobs from being made."""


class StepContext:
    """The submit file and the job ad so far, as given to each step (function) that builds the ad.

    It records what a step reads, so that the step reruns for a later job only if that changes. Methods that
    take a `command` read the submit file, and those that take an `attribute` read or write the ad. A
    cluster's first job fixes `universe`, and `wrapper`, which is "docker", "container" or "".
    """

    def __init__(
        self, variables: Variables, submitter: Submitter, config: Config, report: Callable[[Finding], object]
    ) -> None:
        self.variables = variables
        self.submitter = submitter
        self.config = config
        self.release = config.release
        self.is_for_ce = False
        self._own_setting = cache(config.get)
        self._stock_setting = cache(Config("SUBMIT", sources=config.sources).get)
        self._spellings = spellings_in(config.release)
        self.lines = VersionedAd()
        self.notes: dict[str, tuple[str, ...]] = {}
        self.changed_notes: list[str] = []
        self.is_first = True
        self.universe = "vanilla"
        self.wrapper = ""
        self.sizes = Cache(size_in_kib, len)
        self.report = report
        self._reported: set[object] = set()

    def begin_step(self, position: int) -> None:
        """Start recording the reads and writes of the build step at `position` in the running order."""
        self.lines.begin(position)
        self.variables.reads = set()
        self.changed_notes = []

    def note(self, name: str, texts: Iterable[str]) -> None:
        """Save an intermediate result under `name`, for later steps to read with `noted`.

        Those steps run again for the next job only if the result changes.
        """
        if self.notes.get(name) != (texts := tuple(texts)):
            self.notes[name] = texts
            self.changed_notes.append(name)

    def noted(self, name: str) -> tuple[str, ...]:
        """Return the intermediate result that an earlier build step saved under `name` with `note`."""
        self.lines.reads.add(name)
        return self.notes[name]

    def setting(self, name: str) -> str:
        """Return the expanded value of a configuration setting on the submit host, or "" if it is unset.

        With `is_for_ce`, the loaded configuration is a CE's. A job with `grid_resource = condor ...` is
        submitted on another host, so it gets HTCondor's default instead.
        """
        is_remote = self.is_for_ce and self.universe == "grid" and is_sent_to_schedd(AdView(self.lines))
        return (self._stock_setting if is_remote else self._own_setting)(name)

    def spelling(self, command: str) -> str:
        """Return the alias by which the submit file sets a command, such as `stdout` for `output`.

        If the file does not set it, this is the command's own name, or "" if the release lacks the command.
        """
        return self.variables.first_defined(self._spellings.get(command) or (command,))

    def text(self, command: str) -> str:
        """The command's value with its macros expanded; empty if there is none."""
        return self.variables.expanded(self._spellings.get(command) or (command,))

    def unquoted(self, command: str) -> str:
        """Return a command's value without enclosing double quotes. Raises SubmitError for curly ones."""
        text = self.quotable(command)
        return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text

    def file_list(self, command: str) -> str:
        """Return the value of a command that lists files, without enclosing quotes.

        For an old release the quotes stay, since it takes them as part of the names.
        """
        text = self.unquoted(command)
        return text if not text or self.release.has(Change.OPTIONAL_QUOTES) else self.text(command)

    def quotable(self, command: str) -> str:
        """Return a submit command's expanded value, with any quotes. Raises SubmitError if they are curly."""
        text = self.text(command)
        if text and (text[0] in ANY_CURLY_QUOTE or (text[0] == '"' and text[-1] in ANY_CURLY_QUOTE)):
            raise self.error(command, f"the quotes around `{command}` are not quotes to HTCondor", STRAIGHTEN)
        return text

    def integer(self, command: str) -> int | None:
        """Return a submit command's value as an integer, or None if it is unset.

        Raises SubmitError if invalid.
        """
        return self._number(command, "a whole number")

    def boolean(self, command: str) -> bool | None:
        """Return a submit command's value as a boolean, or None if it is unset.

        Raises SubmitError if invalid.
        """
        number = self._number(command, "`true` or `false`")
        return None if number is None else bool(number)

    def _number(self, command: str, wanted: str) -> int | None:
        if not (text := self.text(command)):
            return None
        number = whole_number(text)
        if number is None:
            raise self.error(
                command, f"`{command}` must be {wanted}, not {excerpt(text)}", _likely_cause(text)
            )
        return number

    def path(self, name: str) -> str:
        """The absolute path of a file name that may be relative to the job's working directory, Iwd."""
        return absolute(self.string("Iwd"), name)

    def apply(self, command: str) -> bool:
        """Set the job attribute for a submit command. Returns False if the file gives it no value."""
        if not (text := self.text(command)):
            return False
        attribute, kind, _ = COMMANDS[command]
        match kind:
            case "expression":
                self.set_expression(attribute, text, command)
            case "string":
                self.set(attribute, text)
            case "unquoted":
                self.set(attribute, self.unquoted(command))
            case "list":
                self.set(attribute, ",".join(list_items(text)))
            case "path":
                self.set(attribute, self.path(text))
            case "unquoted path":
                self.set(attribute, self.path(self.unquoted(command)))
            case "boolean":
                self.set(attribute, bool(self.boolean(command)))
            case "integer":
                self.set(attribute, self.integer(command) or 0)
        return True

    def has(self, attribute: str) -> bool:
        """Whether the ad has the attribute."""
        return self.lines.get(attribute.lower(), PRESENCE) is not None

    def line(self, attribute: str) -> str | None:
        """Return the attribute's line, `Name = expression`, or None if the ad lacks it so far."""
        return self.lines.get(attribute.lower())

    def value(self, attribute: str) -> Value:
        """The attribute's value, evaluated in the ad so far."""
        line = self.lines.get(attribute.lower())
        return UNDEFINED if line is None else self.evaluate(line)

    def evaluate(self, line: str) -> Value:
        """The value of a line's expression in the ad so far."""
        if (value := line_literal(line)) is not None:
            return value
        return evaluate_or_error(compile_expression(line_node(line)), AdView(self.lines))

    def literal_number(self, attribute: str) -> float | None:
        """Return the attribute's value if it is a numeric literal; None if it is absent or anything else."""
        if not (line := self.line(attribute)):
            return None
        value = line_literal(line)
        if value is None and isinstance(node := unwrap(line_node(line)), Literal):
            value = node.value
        return value if isinstance(value, int | float) else None

    def string(self, attribute: str) -> str:
        """The attribute's value if that is a string, and else an empty one."""
        value = self.value(attribute)
        return value if isinstance(value, str) else ""

    def set(self, attribute: str, value: Value) -> None:
        """Give the attribute a value."""
        self.lines.set_line(attribute.lower(), value_line(attribute, value))

    def default(self, attribute: str, value: Value) -> None:
        """Give the attribute a value unless the ad has it already."""
        if not self.has(attribute):
            self.set(attribute, value)

    def set_expression(self, attribute: str, text: str, command: str) -> None:
        """Set the attribute to the expression `text`.

        A syntax error raises SubmitError at `command`'s line.
        """
        self.lines.set_line(attribute.lower(), self.parsed(attribute, text, command))

    def parsed(self, attribute: str, text: str, command: str) -> str:
        """Parse `attribute = text` and return it as HTCondor prints it, without changing the ad.

        A syntax error raises SubmitError at the submit file's line for `command`.
        """
        try:
            return parse_line(f"{attribute} = {text}")[1]
        except ParseError as error:
            message = f"the value of `{attribute}` is not an expression: {error.message}"
            if "$" in (self.variables.lookup(self.spelling(command)) or ""):
                message += f" (it expands to {excerpt(text)})"
            raise self.error(command, message, _likely_cause(text) or error.help) from None

    def error(self, command: str, message: str, help: str = "") -> SubmitError:
        """An error at the line that gives `command`, or else at the `queue` line."""
        return SubmitError(message, self.variables.span(self.spelling(command)), help)

    def warn(self, rule: str, command: str, message: str, help: str = "") -> None:
        """Report a warning at the line that gives `command`, once for all jobs."""
        span = self.variables.span(self.spelling(command))
        if (rule, span) not in self._reported:
            self._reported.add((rule, span))
            self.report(warning(rule, message, span, help))


Step = Callable[[StepContext], object]


def _likely_cause(text: str) -> str:
    """A likely reason why a value was not understood."""
    if any(quote in text for quote in ANY_CURLY_QUOTE):
        return STRAIGHTEN
    return OWN_LINE if " #" in text else ""


def operand_of(operator: str, line: str) -> str:
    """Return the expression of a `Name = expression` line, for use as an operand of `operator`.

    It is put in parentheses if precedence requires them.
    """
    node = line_node(line)
    # Written without a space, `?:` binds tightest of all.
    looser = (
        isinstance(node, Binary) and node.op != ELVIS and PRECEDENCE.get(node.op, 0) < PRECEDENCE[operator]
    )
    return f"({line_text(line)})" if looser or isinstance(node, Conditional) else line_text(line)
