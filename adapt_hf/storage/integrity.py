"""Finds damage that a model would load with, such as the zeros that an interrupted copy leaves.

The seal lies in the header of the weights file. Whoever saves the weights anew drops it, so it never outlives them.
"""

import hashlib
import json
import shutil
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Any

import xxhash

from ..errors import AdaptError

SEAL_KEY, SEAL_VERSION = "adapt_hf", 1
# No trained weights and no vocabulary end in this many zero bytes.
ZEROS = bytes(256)


def checksum(file: BufferedIOBase) -> str:
    """Of the rest of the file, at about the speed of reading it."""
    return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(file)


def ends_in_zeros(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(ZEROS)))
        return file.read() == ZEROS


def read_header(file: IO[bytes]) -> dict[str, Any]:
    """Of a safetensors file, which is left at the start of its tensors."""
    return json.loads(file.read(int.from_bytes(file.read(8), "little")))


def stored_config(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "config.json").read_bytes()) if (folder / "config.json").exists() else {}


def run_of(config: dict[str, Any]) -> str | None:
    return (config.get("adapt_hf") or {}).get("fingerprint")


def seal_weights(folder: Path, companions: list[Path]) -> None:
    """Write into each weights file what its tensors are, which run made them, and which files they need."""
    sizes = {file.name: file.stat().st_size for file in companions}
    shared = {"format_version": SEAL_VERSION, "run": run_of(stored_config(folder)), "files": sizes}
    for path in list(folder.glob("model*.safetensors")):
        with path.open("rb") as file, (draft := path.with_name(".sealed")).open("wb") as sealed:
            header, start = read_header(file), file.tell()
            seal = {**shared, "bytes": path.stat().st_size - start, "xxh3": checksum(file)}
            header.setdefault("__metadata__", {})[SEAL_KEY] = json.dumps(seal)
            text = json.dumps(header, separators=(",", ":")).encode()
            text += b" " * (-len(text) % 8)  # keeps the tensors aligned
            sealed.write(len(text).to_bytes(8, "little") + text)
            file.seek(start)
            shutil.copyfileobj(file, sealed, 2**20)
        draft.replace(path)


def damage_of(folder: Path, weights: list[Path]) -> str | None:
    """What is wrong with a model whose files all parse. One without a seal gets the checks that need none."""
    config = stored_config(folder)
    for path in (path for path in weights if path.suffix == ".safetensors"):
        with path.open("rb") as file:
            seal = json.loads(read_header(file).get("__metadata__", {}).get(SEAL_KEY, "{}"))
            # A tool that converts the tensors may keep the metadata.
            if seal.get("format_version") != SEAL_VERSION or seal["bytes"] != path.stat().st_size - file.tell():
                if config.get("adapt_hf") and ends_in_zeros(path):
                    return f"{path.name} ends in zeros"
                continue
            if checksum(file) != seal["xxh3"]:
                return f"{path.name} differs from what was saved"
        if run_of(config) not in (None, seal["run"]):
            return f"config.json and {path.name} come from different runs"
        for name, size in seal["files"].items():
            if not (own := folder / name).exists():
                return f"it has no {name}"
            # JSON may be edited, and does not parse when it is cut short. A list of tokens does.
            if own.suffix != ".json" and (own.stat().st_size < size or ends_in_zeros(own)):
                return f"{name} is cut short"
    ours = config.get("adapt_hf") or config.get("model_type", "").startswith("adapt_vib")
    if ours and not (folder / "tokenizer_config.json").exists() and not any(folder.glob("*processor_config.json")):
        return "it has no tokenizer_config.json"
    return None


def check_model(name: str, folder: Path, weights: list[Path]) -> None:
    if damage := damage_of(folder, weights):
        raise AdaptError(f"{name} is damaged or incomplete: {damage}. Copy or download the whole model again.")
