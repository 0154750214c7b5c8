"""A job ad under construction, and the commands it is made from."""

from collections.abc import Callable, Iterable

from shunter.cache import Cache
from shunter.classad.ad import Ad, line_name, line_node, line_text, renamed, value_line
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.syntax.lines import parse_line
from shunter.classad.syntax.nodes import ELVIS, Binary, Conditional, Literal, unwrap
from shunter.classad.syntax.parser import PRECEDENCE, ParseError
from shunter.classad.syntax.plain import is_whole_number, plain_string
from shunter.classad.values import UNDEFINED, Value
from shunter.config.errors import OWN_LINE, excerpt
from shunter.config.numbers import whole_number
from shunter.config.syntax import list_items
from shunter.diagnostics import Finding, ShunterError
from shunter.submit.commands import COMMANDS
from shunter.submit.host import Submitter, absolute, size_in_kib
from shunter.submit.marks import Marks
from shunter.submit.variables import Variables
from shunter.submit.versioned_ad import PRESENCE, Layers
from shunter.text import CURLY_QUOTES, WINDOWS_QUOTES

ANY_CURLY_QUOTE = CURLY_QUOTES + WINDOWS_QUOTES
STRAIGHTEN = "it has a curly quote, as word processors type; use straight ones"
_SPELLINGS = {name: command.spellings for name, command in COMMANDS.items()}


class SubmitError(ShunterError):
    """A submit file that makes no job."""


class Draft:
    """What a step works on. It notes the names that the step reads, and the lines that it writes.

    `universe` and `wrapper` ("docker", "container" or "") are settled by the first job of a cluster.
    """

    def __init__(
        self, variables: Variables, submitter: Submitter, report: Callable[[Finding], object]
    ) -> None:
        self.variables = variables
        self.submitter = submitter
        self.lines = Layers()
        self.notes: dict[str, tuple[str, ...]] = {}
        self.new_notes: dict[str, tuple[str, ...]] = {}
        self.marks: Marks | None = None
        self.is_first = True
        self.universe = "vanilla"
        self.wrapper = ""
        self.sizes = Cache(size_in_kib, len)
        self._report = report
        self._reported: set[object] = set()

    def begin_step(self, position: int) -> None:
        self.lines.begin(position)
        self.variables.reads = set()
        self.new_notes = {}

    def note(self, name: str, texts: Iterable[str]) -> None:
        """Leave a result for later steps, which then run again only if it differs from the last job's."""
        if self.notes.get(name) != (texts := tuple(texts)):
            self.new_notes[name] = texts

    def noted(self, name: str) -> tuple[str, ...]:
        self.lines.reads.add(name)
        return self.notes[name]

    def spelling(self, command: str) -> str:
        """The name under which the file gives a command, or a variable that is no command."""
        return self.variables.first_defined(_SPELLINGS.get(command) or (command,))

    def text(self, command: str) -> str:
        """The command's value with its macros expanded; empty if there is none."""
        return self.variables.expanded(_SPELLINGS.get(command) or (command,))

    def carried(self, command: str) -> str:
        """As `text`, for a step that treats all harmless words alike. It may get marks in their place."""
        return (self.marks or self.variables).expanded(_SPELLINGS.get(command) or (command,))

    def depends_on(self, text: str) -> None:
        """Say that the step treats the words in this carried text by their spelling after all."""
        if self.marks:
            self.marks.require_none(text)

    def unquoted(self, command: str) -> str:
        text = self.straight(command)
        return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text

    def straight(self, command: str) -> str:
        """The value of a command to which enclosing quotes mean something. It is `carried`."""
        text = self.carried(command)
        if text and (text[0] in ANY_CURLY_QUOTE or (text[0] == '"' and text[-1] in ANY_CURLY_QUOTE)):
            raise self.error(command, f"the quotes around `{command}` are not quotes to HTCondor", STRAIGHTEN)
        return text

    def integer(self, command: str) -> int | None:
        return self._number(command, "a whole number")

    def boolean(self, command: str) -> bool | None:
        number = self._number(command, "`true` or `false`")
        return None if number is None else bool(number)

    def _number(self, command: str, wanted: str) -> int | None:
        if not (text := self.text(command)):
            return None
        number = whole_number(text)
        if number is None:
            raise self.error(command, f"`{command}` must be {wanted}, not {excerpt(text)}", _slip(text))
        return number

    def path(self, name: str) -> str:
        """A file's full name, seen from the job's working directory."""
        return absolute(self.string("Iwd"), name)

    def apply(self, command: str) -> bool:
        """Set the command's attribute, if the command has a value."""
        if not (text := self.carried(command)):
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
        return self.lines.get(attribute.lower(), PRESENCE) is not None

    def line(self, attribute: str) -> str | None:
        line = self.lines.get(attribute.lower())
        if line and self.marks:
            self.marks.require_none(line)
        return line

    def value(self, attribute: str) -> Value:
        line = self.line(attribute)
        if line is None:
            return UNDEFINED
        if line[-1] == '"' and (text := plain_string(line[len(attribute) + len(" = ") :])) is not None:
            return text
        return self.evaluate(line)

    def evaluate(self, line: str) -> Value:
        """The value of a line's expression in the ad so far."""
        node = line_node(line)
        if isinstance(node, Literal):
            return node.value
        self.depends_on("".join(self.lines.writes.values()))
        return evaluate_or_error(compile_expression(node), Ad(self.lines))

    def literal_number(self, attribute: str) -> float | None:
        line = self.line(attribute)
        if line and is_whole_number(digits := line[len(attribute) + len(" = ") :]):
            return int(digits)
        node = unwrap(line_node(line)) if line else None
        return node.value if isinstance(node, Literal) and isinstance(node.value, int | float) else None

    def string(self, attribute: str) -> str:
        value = self.value(attribute)
        return value if isinstance(value, str) else ""

    def set(self, attribute: str, value: Value) -> None:
        self.set_line(attribute.lower(), value_line(attribute, value))

    def default(self, attribute: str, value: Value) -> None:
        if not self.has(attribute):
            self.set(attribute, value)

    def set_expression(self, attribute: str, text: str, command: str) -> None:
        self.set_line(attribute.lower(), self.parsed(attribute, text, command))

    def set_line(self, key: str, line: str) -> None:
        # An attribute keeps the spelling it was first given.
        if (old := self.lines.get(key, PRESENCE)) and not old.startswith(line[: len(key)]):
            line = renamed(line, line_name(old))
        self.lines.writes[key] = line

    def parsed(self, attribute: str, text: str, command: str) -> str:
        """The canonical line `attribute = text`."""
        if self.marks:
            self.marks.require_operands(text)
        try:
            return parse_line(f"{attribute} = {text}")[1]
        except ParseError as error:
            message = f"the value of `{attribute}` is not an expression: {error.message}"
            if "$" in (self.variables.lookup(self.spelling(command)) or ""):
                message += f" (it expands to {excerpt(text)})"
            raise self.error(command, message, _slip(text) or error.help) from None

    def error(self, command: str, message: str, help: str = "") -> SubmitError:
        """An error at the line that gives `command`, or else at the `queue` line."""
        return SubmitError(message, self.variables.span(self.spelling(command)), help)

    def warn(self, rule: str, command: str, message: str, help: str = "") -> None:
        span = self.variables.span(self.spelling(command))
        if (rule, span) not in self._reported:
            self._reported.add((rule, span))
            self._report(Finding(rule, "warning", message, span, help=help))


Step = Callable[[Draft], object]


def _slip(text: str) -> str:
    """A likely reason why a value was not understood."""
    if any(quote in text for quote in ANY_CURLY_QUOTE):
        return STRAIGHTEN
    return OWN_LINE if " #" in text else ""


def operand_of(operator: str, line: str) -> str:
    """The line's expression, in parentheses if `operator` would otherwise split it."""
    node = line_node(line)
    # Written without a space, `?:` binds tightest of all.
    looser = (
        isinstance(node, Binary) and node.op != ELVIS and PRECEDENCE.get(node.op, 0) < PRECEDENCE[operator]
    )
    return f"({line_text(line)})" if looser or isinstance(node, Conditional) else line_text(line)
