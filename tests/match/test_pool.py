"""Reading a pool from a file."""

from pathlib import Path

from shunter.match.pool import read_pool

SLOTS = Path(__file__).parents[2] / "examples/match/slots.ads"


def test_a_stray_blank_line_anywhere_in_a_slot_is_named(tmp_path):
    lines, path = SLOTS.read_text().split("\n"), tmp_path / "slots.ads"
    clean = read_pool([str(SLOTS)])
    assert (len(clean.slots), clean.errors) == (3, [])
    inside = [at for at in range(1, len(lines)) if " = " in lines[at - 1] and " = " in lines[at]]
    assert len(inside) > 60
    for at in inside:
        path.write_text("\n".join([*lines[:at], "   ", *lines[at:]]))
        pool = read_pool([str(path)])
        assert len(pool.slots) == 3
        assert [(each.span.line, each.help) for each in pool.errors] == [
            (at + 2, "remove the blank line above it")
        ]
