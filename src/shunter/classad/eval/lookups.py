"""Code for attribute references and subscripts."""

from shunter.classad.eval.scope import (
    BUILT_IN_NAMES,
    Expression,
    List,
    RecordScope,
    Scope,
    SubscriptedRecord,
    line_code,
)
from shunter.classad.values import ERROR, UNDEFINED, Value, wrap32


def attribute(key: str, *, bare: bool) -> Expression:
    """Compile an attribute reference: `name` if `bare`, and otherwise `MY.name`.

    Only a bare name goes on to look in TARGET. An ad cannot change what `MY.` or `TARGET.` means by defining
    attributes of those names.
    """
    if key in BUILT_IN_NAMES:
        return lambda scope: scope.look_up(key, bare=bare)

    def read(scope: Scope) -> Value:
        line = scope.lines.get(key)
        if line is None:
            if scope.parent is not None:
                return scope.look_up(key, bare=bare)
            other = scope.other
            if other is None or not bare or (line := other.get(key)) is None:
                return UNDEFINED
            code = line_code[line]
            return code(Scope(other, scope.lines, scope.context)) if callable(code) else code
        code = line_code[line]
        return code(scope) if callable(code) else code

    return read


def target_attribute(key: str) -> Expression:
    """Compile the attribute reference `TARGET.name`."""
    read_own = attribute(key, bare=False)

    def read(scope: Scope) -> Value:
        if scope.parent is not None:
            scope = scope.outermost()
        other = scope.other
        return UNDEFINED if other is None else read_own(Scope(other, scope.lines, scope.context))

    return read


def select(container: Value, key: str, reader: Scope) -> Value:
    """Evaluate `container.key` for an ad. For a list, return the list of each member's `key`.

    `reader` is the scope of the expression that does the selecting.
    """
    if isinstance(container, Scope):
        return UNDEFINED if type(container) is SubscriptedRecord else container.look_up(key)
    if isinstance(container, List):
        return List([select(member, key, reader) for member in container.values(reader)], reader)
    return UNDEFINED if container is UNDEFINED else ERROR


def subscript(container: Value, index: Value) -> Value:
    """The value of `container[index]`, for a list and an integer or an ad and a string."""
    if container is ERROR or index is ERROR:
        return ERROR
    if container is UNDEFINED or index is UNDEFINED:
        return UNDEFINED
    if isinstance(container, Scope) and type(index) is str:
        code = container.own(index.lower())
        value = UNDEFINED if code is None else container.run(code)
        if isinstance(value, RecordScope) and value.parent is not None:
            return SubscriptedRecord(value.record, value.members, value.parent)
        return value
    if isinstance(container, List) and type(index) is int and 0 <= wrap32(index) < len(container):
        return container.member(wrap32(index))
    return ERROR
