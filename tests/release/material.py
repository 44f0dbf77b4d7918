"""The rows and encoders that the release was given, under relative paths, and ways to pin what came of them."""

import io
import json
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import soundfile
import torch
from transformers import AutoConfig, AutoModel, WhisperFeatureExtractor

from adapt_hf.cli import main
from tests import tiny

FIXTURES = Path(__file__).absolute().with_name("fixtures")
KINDS = ["text", "pair", "multilabel", "regression", "tagging", "speech"]
# The release's default for English. A folder of this name stands in for the download.
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
RATE = 16_000
PERIODS = {"high": 6, "low": 80, "middle": 18}
TAGS = {"invoice": "B-billing", "refund": "B-billing", "parcel": "B-delivery", "courier": "B-delivery"}


def read(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def write(path, entries):
    """A JSON object with one entry a line."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def keep(folder, target):
    """Without the card and the saved code, since it is this package that must open the folder."""
    shutil.copytree(folder, target, ignore=shutil.ignore_patterns("*.py", "README.md"))


def square_wave(period, length):
    """Exact in floating point, so its digest is the same on every machine."""
    return [0.25 if time % period < period / 2 else -0.25 for time in range(length)]


def rows_of(kind):
    if kind == "speech":
        clips = [(label, square_wave(period, length)) for label, period in PERIODS.items() for length in (3200, 4000)]
        return [{"audio": {"array": wave, "sampling_rate": RATE}, "label": label} for label, wave in clips]
    forms = {
        "text": lambda text, text_pair, label: {"text": text, "label": label},
        "pair": dict,
        "multilabel": lambda text, text_pair, label: {"text": text, "label": [label, *["polite"] * ("please" in text)]},
        "regression": lambda text, text_pair, label: {"text": text, "label": len(text) / 7},
        "tagging": lambda text, **_: {"tokens": text.split(), "tags": [TAGS.get(word, "O") for word in text.split()]},
    }
    return [forms[kind](**json.loads(line)) for line in (FIXTURES / "rows.jsonl").read_text().splitlines()]


def data_of(kind):
    return "clips" if kind == "speech" else f"{kind}.jsonl"


def encoder_for(kind):
    return "whisper" if kind == "speech" else "encoder"


def lay_out():
    """Fill the working directory with each kind's data and encoder."""
    for name in ("encoder", DEFAULT_ENCODER):
        shutil.copytree(FIXTURES / "encoder", name)
    for kind in KINDS[:-1]:
        write_rows(data_of(kind), rows_of(kind))
    for index, row in enumerate(rows_of("speech")):
        Path("clips", row["label"]).mkdir(parents=True, exist_ok=True)
        soundfile.write(f"clips/{row['label']}/{index}.wav", np.array(row["audio"]["array"]), RATE)
    sizes = {"attention_heads": 2, "ffn_dim": 32}
    both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    config = AutoConfig.for_model(
        "whisper", d_model=16, max_source_positions=100, encoder_layers=4, decoder_layers=1, init_std=0.2, **both
    )
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained("whisper")
    WhisperFeatureExtractor(chunk_length=2).save_pretrained("whisper")


def printed_by(*argv):
    """The standard output of an `adapt-hf` command, which must succeed."""
    with redirect_stdout(io.StringIO()) as output:
        try:
            status = main([str(word) for word in argv])
        except SystemExit as stop:
            status = stop.code
    assert status == 0
    return output.getvalue()


def fields_of(value, path=""):
    """The path of every field in a JSON value, such as `entities[].start`."""
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, f"{path}[]")}
    own = {f"{path}.{key}".lstrip("."): item for key, item in value.items()} if isinstance(value, dict) else {}
    return {*own, *(field for name, item in own.items() for field in fields_of(item, name))}


def missing(pinned, found):
    return sorted(set(pinned) - set(found))


MAKERS = {"rows.jsonl": lambda target: write_rows(target, tiny.rows(pairs=True)), "encoder": tiny.save_encoder}
