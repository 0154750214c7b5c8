import io

from shunter.classad.formats.files import AdWriter, read_entries
from shunter.classad.formats.stream import Source


def entries(text, block=1 << 17):
    """Read text that arrives in blocks of this size, after a first one that shows the format."""
    head = max(block, 64)
    blocks = [text[:head], *(text[start : start + block] for start in range(head, len(text), block))]
    return list(read_entries(Source("f", iter(blocks))))


def ads(text, block=1 << 17):
    found = entries(text, block)
    assert [str(entry.error) for entry in found if entry.error] == []
    return [entry.ad for entry in found]


def lines(text):
    return [list(ad.all_lines()) for ad in ads(text)]


def outcomes(found):
    """For each entry its ClusterId, or the line of its error."""
    return [entry.ad.text("ClusterId") if entry.ad else entry.error.span.line for entry in found]


def printed(ads, format):
    stream = io.StringIO()
    with AdWriter(stream, format) as writer:
        for ad in ads:
            writer.write(ad)
    return stream.getvalue()
