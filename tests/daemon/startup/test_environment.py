import pytest

from shunter.daemon.startup.environment import exported_by
from shunter.diagnostics import ShunterError


def test_only_what_the_script_exports_is_taken(tmp_path, monkeypatch):
    monkeypatch.setenv("BASE", "/usr")
    (script := tmp_path / "a b").write_text('echo hello\nlocal=1\nexport A="$BASE/x\ny=z"\nfalse\n')
    variables = exported_by(str(script))
    assert (variables["A"], variables.get("local")) == ("/usr/x\ny=z", None)


@pytest.mark.parametrize("text", ["if then\n", "exit 0\n"])
def test_a_script_that_fails_is_named(tmp_path, text):
    (script := tmp_path / "sysconfig").write_text(text)
    with pytest.raises(ShunterError, match=f"cannot read the variables of {script}: "):
        exported_by(str(script))
