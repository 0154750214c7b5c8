from shunter.classad.formats import jsonform, newform, xmlform
from shunter.classad.formats.lines import LONG_FORM
from shunter.classad.syntax.parser import ParseError

# For each format, its conversions from and to long form.
CONVERSIONS = {
    "long": (LONG_FORM, None),
    "new": (newform.READING, newform.WRITING),
    "json": (jsonform.reading(True, '": '), jsonform.writing("\n  ")),
    "xml": (xmlform.READING, xmlform.WRITING),
}


def outcome(convert, piece):
    try:
        return convert(piece)
    except ParseError as error:
        return error.message


def check(conversion, piece):
    """The converted piece, if it is valid. No fast path may change it."""
    expected = outcome(conversion.plainly, piece)
    assert outcome(conversion.__getitem__, piece) == expected, piece
    return expected[1] if isinstance(expected, tuple) else None
