"""Imports point one way, and the light commands start without torch."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "adapt_hf"
# A part may import those before it.
ORDER = [
    *("version", "runtime", "errors", "console", "importing", "options"),
    *("models", "geometry", "data", "scoring", "storage", "training", "tasks", "recipes", "runs"),
    *("estimator", "labelling", "discovering", "inspecting", "reviewing", "comparing", "exporting", "cli"),
]
MODULES = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or not path.stem.startswith("__")]


def rank(module):
    return ORDER.index(module.split(".")[1])


def imports(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_every_part_has_its_place():
    assert {path.relative_to(PACKAGE).with_suffix("").parts[0] for path in MODULES} == set(ORDER)


def test_imports_point_one_way():
    """But for the `push_to_hub` that the models are given on import."""
    backward = [
        (path.name, name)
        for path in MODULES
        for name in imports(path)
        if name.startswith("adapt_hf.")
        and rank(name) > rank(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    ]
    assert backward == [("importing.py", f"adapt_hf.storage.pushing.{name}") for name in ("own_processor", "push_with")]


@pytest.mark.parametrize("path", sorted((PACKAGE / "models").glob("*.py")), ids=lambda path: path.name)
def test_files_that_ship_in_checkpoints_need_only_torch_and_transformers(path):
    foreign = {name.split(".")[0] for name in imports(path) if not name.startswith("adapt_hf.models.")}
    assert foreign - sys.stdlib_module_names <= {"torch", "transformers", "numpy"}  # numpy comes with transformers


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], cwd=PACKAGE.parent, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("--help", 0),
        ("--version", 0),
        ("train --help", 0),
        ("train", 2),
        ("train data.csv --output model --holdout 20", 2),
        ("inspect examples/data/tickets/train.csv --no-geometry", 0),
    ],
)
def test_light_commands_import_no_torch(words, status):
    done = run_python(
        f"import sys; sys.modules['torch'] = None; from adapt_hf.cli import main; sys.exit(main({words.split()}))"
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)


@pytest.mark.parametrize("imports", ["adapt_hf, transformers", "transformers, adapt_hf"])
def test_importing_the_package_registers_the_models(imports):
    done = run_python(f"import {imports}; print(type(transformers.AutoConfig.for_model('adapt_vib')).__name__)")
    assert done.stdout.strip() == "AdaptVIBConfig"


def test_every_library_that_is_imported_is_declared():
    setup = (PACKAGE.parent / "setup.cfg").read_text(encoding="utf-8").lower().replace("-", "_")
    imported = {name.split(".")[0] for path in MODULES for name in imports(path)} - sys.stdlib_module_names
    names = {"sklearn": "scikit_learn", "yaml": "pyyaml"}
    assert [name for name in imported - {"adapt_hf"} if f"    {names.get(name, name)}>=" not in setup] == []


@pytest.mark.parametrize("path", sorted(PACKAGE.parent.glob("examples/*.py")), ids=lambda path: path.name)
def test_the_examples_import_only_the_names_in_the_reference(path):
    reference = (PACKAGE.parent / "docs" / "reference.md").read_text(encoding="utf-8")
    ours = [name.removeprefix("adapt_hf.") for name in imports(path) if name.startswith("adapt_hf.")]
    assert [name for name in ours if "." in name or f"`{name}`" not in reference] == []
