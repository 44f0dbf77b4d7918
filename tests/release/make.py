"""Writes the fixtures that are missing: python -m tests.release.make

Each test module's `MAKERS` names its fixtures and the function that writes each. What a release wrote never changes, so
this is only needed again for a new format version.
"""

import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from tests.release import material

modules = [import_module(f"tests.release.{path.stem}") for path in sorted(Path(__file__).parent.glob("test_*.py"))]
makers = [*material.MAKERS.items(), *(item for module in modules for item in getattr(module, "MAKERS", {}).items())]
# Folders first, since the JSON files describe what is done with them.
for name, make in sorted(makers, key=lambda item: item[0].endswith(".json")):
    if not (target := material.FIXTURES / name).exists():
        with tempfile.TemporaryDirectory() as work, chdir(work):
            if name not in material.MAKERS:
                material.lay_out()
            make(target)
        print(f"Wrote {name}")
