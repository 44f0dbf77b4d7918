"""Imports point one way."""

import ast
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "adapt_hf"
# A part may import those before it. Any module that is not named is a workflow.
ORDER = [
    "version",
    "errors",
    "console",
    "models",
    "record",
    "geometry",
    "data",
    "mixing",
    "sharing",
    "training",
    "tasks",
    "workflows",
    "comparing",
    "cli",
]
MODULES = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or not path.stem.startswith("__")]


def rank(module):
    part = module.split(".")[1]
    return ORDER.index(part if part in ORDER else "workflows")


def imports(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    backward = [
        (path.name, name)
        for path in MODULES
        for name in imports(path)
        if name.startswith("adapt_hf.")
        and rank(name) > rank(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    ]
    assert backward == []


@pytest.mark.parametrize("path", sorted((PACKAGE / "models").glob("*.py")), ids=lambda path: path.name)
def test_files_that_ship_in_checkpoints_need_only_torch_and_transformers(path):
    foreign = {name.split(".")[0] for name in imports(path) if not name.startswith("adapt_hf.models.")}
    assert foreign - sys.stdlib_module_names <= {"torch", "transformers", "numpy"}  # numpy comes with transformers
