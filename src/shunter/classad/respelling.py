"""Print an expression canonically, in old or new syntax, mostly without parsing it.

Expressions that are unique to a job usually differ only in their strings, whole numbers and numbered names,
which print as they are written.
"""




def respell(text: str, *, from_old: bool, to_old: bool) -> str | None:
    return None
