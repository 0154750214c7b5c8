import json
from typing import NamedTuple

import pytest


class Converted(NamedTuple):
    text: str
    names: list
    findings: list

    def body(self, name):
        """The statements, with continuation lines joined."""
        block = self.text.split(f"_{name} @=end\n")[1].split("\n@end")[0]
        lines = "".join(line.lstrip() + "\n" for line in block.split("\n")).replace("\\\n", "").split("\n")
        return [line for line in lines if line]

    def reported(self, rule):
        return [each["message"] for each in self.findings if each["rule"] == rule]


@pytest.fixture
def convert(shunter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *flags):
        (tmp_path / "old.conf").write_text(text)
        result = shunter("convert", "old.conf", "--format", "json", *flags)
        assert result.status == 0, result.err
        data = json.loads(result.out)
        return Converted(data["text"], data["names"], data["findings"])

    return run
