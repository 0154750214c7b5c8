"""Rules for the source that ruff and import-linter cannot state."""

import ast
import inspect
from collections import Counter
from importlib import import_module
from pathlib import Path

import shunter

ROOT = Path(shunter.__file__).parent
FILES = sorted(ROOT.rglob("*.py"))


def public_classes():
    for file in FILES:
        parts = file.relative_to(ROOT).with_suffix("").parts
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                yield parts, node


def test_every_public_method_has_a_docstring_or_inherits_one():
    missing = []
    for parts, node in public_classes():
        for method in node.body:
            is_public = isinstance(method, ast.FunctionDef) and not method.name.startswith("_")
            if is_public and not ast.get_docstring(method):
                found = getattr(import_module(".".join(["shunter", *parts])), node.name)
                bases = (vars(base)[method.name] for base in found.__mro__ if method.name in vars(base))
                if not any(inspect.getdoc(each) for each in bases):
                    missing.append(f"{'.'.join(parts)}.{node.name}.{method.name}")
    assert missing == []


def test_no_layer_has_two_public_classes_of_one_name():
    counts = Counter((parts[0], node.name) for parts, node in public_classes())
    assert [name for name, count in counts.items() if count > 1] == []


def test_no_folder_has_far_more_than_twenty_modules():
    counts = Counter(file.parent for file in FILES if file.name != "__init__.py")
    assert {folder: count for folder, count in counts.items() if count > 22} == {}
