"""Saves tiny models in the current format with their outputs: python -m tests.sharing.make_fixtures

Run it once for each new format version. The folders of released versions never change.
"""

import json
import shutil
import tempfile
from pathlib import Path

from adapt_hf import fit
from adapt_hf.models.configuration_adapt import FORMAT_VERSION
from tests.sharing import kinds
from tests.sharing.test_saved_formats import FIXTURES, outputs_of

for kind in kinds.KINDS:
    folder = FIXTURES / f"format-{FORMAT_VERSION}" / kind
    with tempfile.TemporaryDirectory() as work:
        data, encoder = kinds.data_and_encoder(kind, Path(work))
        fit(data, Path(work, "model"), model=encoder, max_steps=20)
        # Without the saved code, since it is this package that must open them.
        shutil.copytree(Path(work, "model"), folder, ignore=shutil.ignore_patterns("*.py", "README.md"))
        (folder / "expected.json").write_text(json.dumps(outputs_of(kind, folder, Path(work)), indent=1) + "\n")
