"""Build the code for operators. A chain of them becomes one loop, so that its length costs no stack."""

from shunter.classad.eval.operators import BINARY, UNARY, truth
from shunter.classad.eval.scope import Code, Expression, Scope, as_expression
from shunter.classad.values import ERROR, UNDEFINED, Special, Value


def unary(op: str, operand: Code) -> Code:
    """Compile a prefix operator, given its compiled operand."""
    apply = UNARY[op]
    if not callable(operand):
        return apply(operand)
    expression: Expression = operand
    return lambda scope: apply(expression(scope))


def chain(ops: list[str], codes: list[Code]) -> Code:
    """Compile binary operators that apply from left to right. `codes` are the compiled operands."""
    code = codes[0]
    done = 0
    # Constants fold, and the last operator or two get closures of their own, which is faster than the loop.
    while done < len(ops) and (len(ops) - done <= 2 or not (callable(code) or callable(codes[done + 1]))):
        code = _binary(ops[done], code, codes[done + 1])
        done += 1
    if done == len(ops):
        return code
    first = as_expression(code)
    links = [
        (BINARY[op], as_expression(right)) for op, right in zip(ops[done:], codes[done + 1 :], strict=True)
    ]

    def run(scope: Scope) -> Value:
        value = first(scope)
        for apply, operand in links:
            value = apply(value, operand(scope))
        return value

    return run


def _binary(op: str, left: Code, right: Code) -> Code:
    apply = BINARY[op]
    first = as_expression(left)
    if callable(right):
        second: Expression = right
        return lambda scope: apply(first(scope), second(scope))
    constant: Value = right
    if not callable(left):
        return apply(left, constant)
    if type(constant) in (Special, bool):
        if op == "=?=":
            return lambda scope: first(scope) is constant
        if op == "=!=":
            return lambda scope: first(scope) is not constant
    if op == "==" and type(constant) is str and constant.isascii():
        return _equals_ignoring_case(first, constant.lower())
    return lambda scope: apply(first(scope), constant)


def _equals_ignoring_case(operand: Expression, text: str) -> Expression:
    """Code for `operand == "text"`, the commonest route condition."""

    def run(scope: Scope) -> Value:
        value = operand(scope)
        if type(value) is str:
            return value.isascii() and value.lower() == text
        return UNDEFINED if value is UNDEFINED else ERROR

    return run


def logical(decisive: bool, codes: list[Code]) -> Code:
    """Compile a chain of `||` if `decisive` is true, or else of `&&`, given its compiled operands.

    Evaluation stops at the first operand that equals `decisive` or is an error.
    """
    neutral = not decisive
    codes = [code for code in codes if code is not neutral]
    if not codes:
        return neutral
    if codes[0] is decisive:
        return decisive
    clauses = [as_expression(code) for code in codes]

    def run(scope: Scope) -> Value:
        result: Value = neutral
        for clause in clauses:
            value = clause(scope)
            if value is neutral:
                continue
            if value is decisive:
                return decisive
            value = truth(value)
            if value is UNDEFINED:
                result = UNDEFINED
            elif value is not neutral:
                return value
        return result

    return run


def first_defined(codes: list[Code]) -> Code:
    """Compile `a ?: b ?: c`, whose value is the first operand that is not undefined."""
    if not callable(codes[0]) and codes[0] is not UNDEFINED:
        return codes[0]
    choices = [as_expression(code) for code in codes]

    def run(scope: Scope) -> Value:
        for choice in choices:
            value = choice(scope)
            if value is not UNDEFINED:
                return value
        return UNDEFINED

    return run


def conditional(codes: list[Code]) -> Code:
    """Compile `a ? b : c ? d : e`, or the same with `ifThenElse`, given `a` to `e` compiled."""
    arms = []
    last = codes[-1]
    for condition, then in zip(codes[:-1:2], codes[1::2], strict=True):
        if callable(condition):
            arms.append((condition, as_expression(then)))
        elif (known := truth(condition)) is not False:
            last = then if known is True else known
            break
    if not arms:
        return last
    otherwise = as_expression(last)

    def run(scope: Scope) -> Value:
        for condition, then in arms:
            value = condition(scope)
            if value is False:
                continue
            if value is True or (value := truth(value)) is True:
                return then(scope)
            if value is not False:
                return value
        return otherwise(scope)

    return run
