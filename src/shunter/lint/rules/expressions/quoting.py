"""Rules for quotes that are missing, wrong or unwanted."""

import re
from collections.abc import Iterator

from shunter.analysis.attributes import SLOT_ATTRIBUTES
from shunter.analysis.def_use import ATTRIBUTE, SETTERS, Step
from shunter.analysis.macro_ast import MaskedExpression
from shunter.classad.analysis.types import Type
from shunter.classad.syntax.comparisons import IDENTITIES
from shunter.classad.syntax.nodes import Binary, Call, ListNode, Literal, Node, Reference, references, unwrap
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Severity, warning
from shunter.lint.edits import quoted, replaced, wrapped
from shunter.lint.site import Site
from shunter.lint.vocabulary import NUMBER_OR_BOOLEAN, is_string

_WORDS = re.compile(r"[A-Za-z][\w.-]*")
_ROLE = re.compile(
    r"^(?:desired|want|request|orig|local|last|job|submit)\w|(?:^|_|[a-z](?-i:(?=[A-Z])))(?:vo|id|os)$"
    r"|(?:queue|partition|project|group|account|acct|allocation|experiment|name|user|owner|site|model|type"
    r"|image|class|issuer|subject|arch|opsys|machine|host|args|env|pattern|regex|list|map|domain"
    r"|flag|option|limit|resource|tag|dir|path|container)s?\d*$",
    re.IGNORECASE,
)
# The arguments in which a site spells out text of its own.
_TEXT_ARGUMENT = {"regexp": 0, "usermap": 0, "stringlistmember": 1, "stringlistimember": 1}


def single_quotes(site: Site) -> Iterator[Finding]:
    """Report `'text'`, which names an attribute, where a string was meant."""
    for step in site.expression_steps:
        if "'" in step.value.masked:
            for node in step.value.nodes:
                source = step.value.part(node)
                if type(node) is Reference and source.text.startswith("'") and not site.is_known(node.name):
                    yield in_single_quotes(source)


def in_single_quotes(source: SourceText) -> Finding:
    """Return the warning that text in single quotes is no string, with a fix that uses double quotes."""
    meant = quoted(source.text[1:-1])
    return warning(
        "single-quotes",
        f"{source.text} is not a string: single quotes name an attribute",
        source.span(),
        f"write `{meant}`",
        fix=replaced(source, meant),
    )


def bare_words(site: Site) -> Iterator[Finding]:
    """Report a word without quotes where a string is needed, and a variable without its `$( )`."""
    tested = _tested_attributes(site)
    texts = {
        each.key for each in site.steps if each.keyword in SETTERS and isinstance(each.value.constant, str)
    }
    wholes = {each.value.source.span() for each in site.bindings}
    for step in site.expression_steps:
        yield from _variables_without_dollar(site, step, tested)
        for node in _string_places(step, texts):
            finding = _bare_macro(site, step, node) or _bare_word(site, step, node, tested)
            # A word that is all of a macro's text is reported where the macro is used.
            if finding and finding.span not in wholes:
                yield finding


def unquoted_name_lists(site: Site) -> Iterator[Finding]:
    """Report CERequirements set to an unquoted numeric attribute, as in `SET CERequirements Walltime`.

    It should be a string of attribute names, such as `"Walltime"`.
    """
    for step in site.steps:
        is_listed = step.key == "my.cerequirements" or (
            step.key == "my.default_cerequirements" and step.value.evaluates
        )
        if is_listed and step.keyword in SETTERS and type(name := step.value.tree) is Reference:
            is_number = name.name.lower() == "walltime" or site.formula_at(step).type() in Type.NUMBER
            if is_number and not step.value.macros:
                message = (
                    f"{step.name.text} lists attributes by name, and this gives it the value of {name.name}"
                )
                yield _unquoted(step.value.part(name), "warning", message)


def _string_places(step: Step, texts: set[str]) -> Iterator[Node]:
    """The parts where a string belongs. `texts` are the attributes that the site gives strings elsewhere."""
    outcomes = list(step.value.outcomes())
    has_text = type(step.value.tree) is not Binary and any(each in outcomes for each in step.value.strings())
    if step.keyword in SETTERS and (is_string(step.name.text) or step.key in texts or has_text):
        yield from step.value.outcomes()
    for node in step.value.nodes:
        match node:
            case Binary(op, left, right) if op in ("==", "!=", *IDENTITIES):
                yield from (unwrap(one) for one, other in ((left, right), (right, left)) if _is_text(other))
            case Call(name, (sought, ListNode(items))) if name.lower() == "member" and _is_text(sought):
                yield from map(unwrap, items)
            case Call(name, arguments) if len(arguments) > _TEXT_ARGUMENT.get(name.lower(), len(arguments)):
                # With text in another argument, this one must be an attribute or the call is pointless.
                if not any(type(each) is Literal for each in arguments[:2]):
                    yield unwrap(arguments[_TEXT_ARGUMENT[name.lower()]])


def _is_text(node: Node) -> bool:
    node = unwrap(node)
    return type(node) is Reference and is_string(node.name)


def _bare_word(site: Site, step: Step, node: Node, tested: set[str]) -> Finding | None:
    text = step.value.text(node)
    names = [each.name for each in references(node)]
    if not names or not _WORDS.fullmatch(text) or text.lower().startswith(("my.", "target.")):
        return None
    if all(map(site.is_known, names)) or ATTRIBUTE + names[0].lower() in tested:
        return None
    severity: Severity = "note" if _may_be_an_attribute(site, step, node) else "warning"
    return _unquoted(step.value.part(node), severity, f"{text} is read as an attribute, which nothing sets")


def _may_be_an_attribute(site: Site, step: Step, node: Node) -> bool:
    """Whether the word reads like an attribute of this site's jobs: it names a role, or is spelt LikeThis."""
    word = step.value.text(node)
    parent = step.value.parents.get(id(node))
    others = (
        each for each in (parent.children() if type(parent) is Binary else ()) if type(each) is Reference
    )
    has_few_values = any(
        (known := SLOT_ATTRIBUTES.get(each.name.lower())) and known.domain.values for each in others
    )
    if "-" in word or "." in word or has_few_values:
        return False
    is_plain = word.islower() or (word.isupper() and ("_" not in word or word[-1].isdigit()))
    if _ROLE.search(word):
        return step.value.evaluates or not is_plain
    is_one_word = word == word.capitalize()
    if is_plain or (is_one_word and (site.samples.has_jobs or step.key.endswith("queue"))):
        return False
    # To evaluate a word is pointless unless it is an attribute, and few values are three words long.
    is_long = "_" in word or len(re.findall("[A-Z][a-z]", word)) > 2
    is_list_or_pattern = type(parent) is Call and parent.name.lower() in _TEXT_ARGUMENT
    return step.value.evaluates or is_long or is_list_or_pattern


def _tested_attributes(site: Site) -> set[str]:
    """The keys that are compared with a literal or tested for being defined, and so are attributes."""
    return {use.key for step in site.flow.steps for use in step.uses if _is_test(step.value, use.reference)}


def _is_test(expression: MaskedExpression, reference: Reference | None) -> bool:
    if reference is None or reference.prefix or expression.has_fallback(reference):
        return True
    parent = expression.parents.get(id(reference))
    return type(parent) is Binary and Literal in (type(parent.left), type(parent.right))


def _bare_macro(site: Site, step: Step, node: Node) -> Finding | None:
    macro = step.value.macro_at(node)
    if macro is None:
        text = step.value.text(node)
        is_word = (
            node is step.value.tree
            and re.fullmatch(r"(?:[\w.]|\$\([\w.]+\))+", text)
            and "$(MY." in text.upper()
        )
        message = f"{text} has no quotes, so what it gives is read as an attribute"
        return (
            _unquoted(step.value.part(node), "warning", message)
            if is_word and not step.value.evaluates
            else None
        )
    key, source = macro.body.lower(), step.value.part(node)
    if key.startswith(ATTRIBUTE):
        writers = site.flow.earlier_writers(key, step)
        is_text = is_string(key.removeprefix(ATTRIBUTE))
        if not is_text or any(writer.keyword in ("SET", "DEFAULT") for writer in writers):
            return None
        return _unquoted(
            source, "warning", f"{source.text} is pasted without quotes, and read as an attribute"
        )
    writers = site.flow.earlier_writers(key, step)
    if writers and all(each.keyword == "EVALMACRO" and _gives_words(site, each) for each in writers):
        return _unquoted(
            source, "warning", f"{source.text} is pasted without quotes, and read as an attribute"
        )
    words = [value.source.text for value in site.flow.values(key, step) or ()]
    if not words or not all(_WORDS.fullmatch(w) and w.islower() and not site.is_known(w) for w in words):
        return None
    if any(
        word.startswith(("my.", "target.")) or NUMBER_OR_BOOLEAN.fullmatch(word) or word == "undefined"
        for word in words
    ):
        return None
    return _unquoted(source, "warning", f"{source.text} gives {words[0]}, which is read as an attribute")


def _gives_words(site: Site, step: Step) -> bool:
    """Whether an EVALMACRO gives a plain string.

    One with quotes in it, or an attribute's name, is meant as code.
    """
    texts = [str(each.value) for each in step.value.strings()]
    is_code = (
        any('"' in text or site.is_known(text) or "(" in text for text in texts)
        or "unparse" in step.value.masked
    )
    return site.formula_at(step).type() == Type.STRING and not is_code


def _unquoted(source: SourceText, severity: Severity, message: str) -> Finding:
    help = f"did you mean `{quoted(source.text)}`?"
    return Finding("bare-word", severity, message, source.span(), help=help, fix=wrapped(source, '"', '"'))


def _variables_without_dollar(site: Site, step: Step, tested: set[str]) -> Iterator[Finding]:
    for use in step.uses:
        name = use.name.text
        if use.reference is None or use.reference.prefix or site.is_known(name):
            continue
        is_assigned = any(
            each.keyword != "INCLUDE" and each.transform is step.transform
            for each in site.flow.writers(name.lower(), step.route)
            if not each.reads(use.key)
        )
        is_setting = site.config.lookup(name) is not None and name.isupper() and "_" in name
        if not (is_assigned or is_setting) or step.value.has_fallback(use.reference):
            continue
        if use.key in tested and site.flow.readers(name.lower(), step.route):
            continue
        if step.keyword == "REQUIREMENTS":
            help, fix = "macros are not expanded in REQUIREMENTS; write the value out", None
        else:
            help, fix = f"write `$({name})`", wrapped(use.name, "$(", ")")
        message = f"{name} is a variable, but is read here as an attribute, which nothing sets"
        yield warning("bare-word", message, use.name.span(), help, fix=fix)
