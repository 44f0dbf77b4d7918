"""A vector for each row, from the cache where it has one. A round that finds them all never imports torch."""

import hashlib
from collections.abc import Hashable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub.errors import HFValidationError

from ..console import each_notice_once, track
from ..data.examples import Examples, input_keys
from ..data.language import is_english, uncovered_language
from ..storage.downloads import cached_snapshot
from . import cache
from .choosing import unit

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# MiniLM tells topics apart, and E5 tone and form. Together they take a third of the time of one base-sized encoder.
ENGLISH = (MINILM, "intfloat/e5-small-v2")
MULTILINGUAL = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",)
# For the languages that it was not trained on. Only LaBSE's lower layers are run, as they classify best.
LABSE, LABSE_LAYERS = "sentence-transformers/LaBSE", 6
SPEECH = ("openai/whisper-base",)
# The start of a row says enough of what it is about.
MOST_CHARACTERS, MOST_TOKENS = 2_000, 128
# The cache is written after each batch, so that a stopped round loses little.
ROWS_AT_ONCE = 48
# Raise this when an encoder's vector for a text changes, so that the cached ones are not used.
REVISION = 1


def default_encoders(rows: Examples, *others: Examples) -> tuple[str, ...]:
    if rows.kind == "speech":
        return SPEECH
    if not is_english(rows, *others):
        return (LABSE,) if uncovered_language(rows, *others) else MULTILINGUAL
    return ENGLISH if rows.kind == "text" else (MINILM,)


def features(encoders: Sequence[str], pool: Examples, *others: Examples) -> list[np.ndarray]:
    """For the pool and each other set, a vector of length 1 a row, in which every encoder has the same weight."""
    rows, blocks = _inputs([pool, *others]), []
    for name in encoders:
        vectors = vectors_of(rows, name)
        sides = [vectors[0::2], vectors[1::2]] if pool.kind == "pair" else [vectors]
        if pool.kind == "speech":  # a few features of sound are far larger than the rest
            sides = [vectors / vectors[: len(pool)].std(0).clip(1e-6)]
        sides = [unit(side - side[: len(pool)].mean(0)) for side in sides]
        blocks += sides
        if pool.kind == "pair":  # what relates two sentences depends on how alike they are
            likeness = (sides[0] * sides[1]).sum(1, keepdims=True)
            blocks.append((likeness - likeness[: len(pool)].mean()) / likeness[: len(pool)].std().clip(0.05))
    return np.split(unit(np.hstack(blocks)), list(accumulate(map(len, (pool, *others))))[:-1])


def vectors_of(rows: Examples, name: str) -> np.ndarray:
    """In half precision, whether they are new or not, so that the cache never changes a result."""
    contents: Sequence[Hashable] = input_keys(rows) if rows.kind == "speech" else rows.texts
    with each_notice_once():
        keys = _keys(name, contents)
        found = cache.recall(keys)
        if missing := [index for index, key in enumerate(keys) if key not in found]:
            from ..runs.embedding import embed, open_encoder

            encoder = open_encoder(name, rows, LABSE_LAYERS if name == LABSE else None)
            if rows.kind == "text":
                encoder.processor.model_max_length = min(MOST_TOKENS, encoder.processor.model_max_length)
            if (opened := _keys(name, contents)) != keys:  # it has just been downloaded
                keys, missing = opened, list(range(len(rows)))
            missing.sort(key=[len(text) for text in rows.texts].__getitem__)
            starts = range(0, len(missing), ROWS_AT_ONCE)
            for start in track(starts, f"Reading {len(missing):,} new rows with {Path(name).name}"):
                part = missing[start : start + ROWS_AT_ONCE]
                vectors = embed(encoder, rows.select(part)).astype("<f2")
                new = {keys[index]: vector.tobytes() for index, vector in zip(part, vectors, strict=True)}
                cache.remember(new)
                found |= new
    return np.stack([np.frombuffer(found[key], "<f2") for key in keys]).astype(np.float32)


def folder_of(name: str) -> Path | None:
    """Where the model is on this machine, if it is."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder.resolve()
    try:
        return cached_snapshot(name)
    except HFValidationError:
        return None


def _inputs(parts: list[Examples]) -> Examples:
    """A row for each clip or text, and two for a pair, without the spacing that a spreadsheet may change."""
    inputs: list[dict[str, Any]] = []
    places: list[str] = []
    for part in parts:
        for row, text, place in zip(part.rows, part.texts, part.places, strict=True):
            texts = [text, row["text_pair"]] if "text_pair" in row else [text]
            own = [{"text": " ".join(one[: 2 * MOST_CHARACTERS].split())[:MOST_CHARACTERS]} for one in texts]
            inputs += [{"audio": row["audio"]}] if "audio" in row else own
            places += [place] * len(texts)
    return Examples(parts[0].source, inputs, places, inputs, columns={field: field for field in inputs[0]})


def _keys(name: str, contents: Sequence[Hashable]) -> list[bytes]:
    """A folder of the Hub's cache is named for its commit. Any other may be trained into again."""
    folder = folder_of(name)
    files = sorted(folder.glob("*.*")) if folder and Path(name).expanduser().is_dir() else []
    model = [file for file in files if file.suffix in (".json", ".safetensors", ".bin") and file.is_file()]
    encoder = [REVISION, str(folder), *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in model)]
    return [hashlib.blake2b(repr((encoder, content)).encode(), digest_size=16).digest() for content in contents]
