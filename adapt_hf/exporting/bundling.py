"""An export's `predict.py`: the files of `runtime/` that its task needs, joined into one."""

import inspect
import re
from pathlib import Path

from ..runtime import script
from ..version import __version__

RUNTIME = Path(script.__file__).parent
OWN_IMPORT = re.compile(r"^from \.(\w+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)
OPENING = f'''"""Runs the exported model in this folder, without torch. Written by adapt-hf {__version__} (Apache-2.0).

As a script: python predict.py --help
As a module: from predict import Model; Model().predict([...])
"""
'''
CLOSING = """Model = {}

if __name__ == "__main__":
    run_script(Model)
"""


def sources_of(*modules: str, found: dict[str, str] | None = None) -> dict[str, str]:
    """Each module's source without its imports of the others, and after those that it imports."""
    found = {} if found is None else found
    for module in modules:
        if module not in found:
            source = (RUNTIME / f"{module}.py").read_text(encoding="utf-8")
            sources_of(*OWN_IMPORT.findall(source), found=found)
            found[module] = OWN_IMPORT.sub("", source)
    return found


def bundled(runner: type) -> str:
    sources = sources_of(Path(inspect.getfile(runner)).stem, "script")
    parts = (f"# ---- {module} ----\n{source}" for module, source in sources.items())
    return "\n\n".join([OPENING, *parts, CLOSING.format(runner.__name__)])
