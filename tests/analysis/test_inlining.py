from shunter.analysis.inlining import inline_macros
from shunter.config.text import SourceText


def inlined(text, **macros):
    sources = {name: SourceText.of(value, f"{name}.conf") for name, value in macros.items()}
    return inline_macros(SourceText.of(text, "site.conf"), lambda macro: sources.get(macro.body))


def test_inlined_text_keeps_its_place_and_an_unknown_macro_stays():
    result = inlined("$(a) + $(unknown)", a="2 * $(b)", b="3")
    assert result.text == "2 * 3 + $(unknown)"
    assert [result.span(at, at + 1).file for at in (0, 4, 6)] == ["a.conf", "b.conf", "site.conf"]


def test_a_cycle_ends():
    assert "$(a)" in inlined("$(a)", a="$(a) $(a)").text
