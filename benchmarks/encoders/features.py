"""Frozen features of training rows, computed once for each encoder and set.

DATA has a folder for each set, as for the other benchmarks. What CACHE already holds is not computed again.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F
from transformers import AutoModel, AutoTokenizer

from adapt_hf.recipes.encoders import LABSE, MULTILINGUAL_MINILM, MULTILINGUAL_MPNET

from .sets import TEXTS, Row, path_of, rows_of

TEXT_TOKENS, PAIR_TOKENS, BATCH_SIZE = 64, 128, 12
LAYERS = (4, 6, 8, 10, 12)
Features = dict[str, torch.Tensor]


def mean(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def encode(tokenizer: Any, *texts: Any, length: int, **options: Any) -> Any:
    return tokenizer(*texts, truncation=True, max_length=length, padding=True, return_tensors="pt", **options)


def pooled(model: Any, tokenizer: Any, rows: list[Row]) -> Features:
    inputs = encode(tokenizer, [row["text"] for row in rows], length=TEXT_TOKENS)
    states = model(**inputs, output_hidden_states=True).hidden_states
    return {f"layer{layer}": mean(states[layer], inputs.attention_mask) for layer in LAYERS}


def aligned(model: Any, tokenizer: Any, rows: list[Row]) -> Features:
    """The features of `pooling="aligned"`: each text is encoded alone, and its tokens are matched with the other's."""
    sides = [encode(tokenizer, [row[field] for row in rows], length=PAIR_TOKENS) for field in ("text", "text_pair")]
    a, b = (F.normalize(model(**side).last_hidden_state, dim=-1) for side in sides)
    in_a, in_b = (side.attention_mask.bool() for side in sides)
    cosines = (a @ b.mT).masked_fill(~(in_a[:, :, None] & in_b[:, None]), -1)
    u, v = F.normalize(mean(a, in_a)), F.normalize(mean(b, in_b))
    similarities = [(u * v).sum(1)]
    for best, real in ((cosines.amax(2), in_a), (cosines.amax(1), in_b)):
        similarities += [(best * real).sum(1) / real.sum(1), best.masked_fill(~real, 1).amin(1)]
    added = mean((1 - cosines.amax(1))[..., None] * b, in_b)
    return {"topic": (u + v) / 2, "added": added, "similarities": torch.stack(similarities, 1)}


def joint(model: Any, tokenizer: Any, rows: list[Row]) -> Features:
    """An entailment model reads both texts at once."""
    texts = ([row[field] for row in rows] for field in ("text", "text_pair"))
    inputs = encode(tokenizer, *texts, length=PAIR_TOKENS)
    states = model.base_model(**inputs, output_hidden_states=True).hidden_states
    means = {f"layer{layer}": mean(states[layer], inputs.attention_mask) for layer in LAYERS}
    return means | {"first": states[-1][:, 0], "pooler": model.pooler(states[-1])}


ENCODERS = {"minilm": MULTILINGUAL_MINILM, "mpnet": MULTILINGUAL_MPNET, "labse": LABSE}


@torch.inference_mode()
def features_of(read: Callable[..., Features], model: Any, tokenizer: Any, rows: list[Row]) -> dict[str, np.ndarray]:
    """Batches hold rows of like length. The result is in the order of the rows."""
    texts = [f"{row['text']} {row.get('text_pair', '')}"[:1000] for row in rows]
    order = np.argsort([len(ids) for ids in tokenizer(texts).input_ids], kind="stable")
    batches = (order[start : start + BATCH_SIZE] for start in range(0, len(rows), BATCH_SIZE))
    parts = [read(model, tokenizer, [rows[index] for index in batch]) for batch in batches]
    back = np.argsort(order)
    return {name: torch.cat([part[name] for part in parts]).numpy()[back] for name in parts[0]}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.encoders.features", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    for encoder, source in ENCODERS.items():
        if missing := [name for name in TEXTS if not path_of(args.cache, name, encoder).exists()]:
            model, tokenizer = AutoModel.from_pretrained(source), AutoTokenizer.from_pretrained(source)
        for name in missing:
            rows = rows_of(args.data, name)
            names = [{"text": label} for label in sorted({row["label"] for row in rows})]
            np.savez(path_of(args.cache, name, f"{encoder}-names"), **features_of(pooled, model, tokenizer, names))
            start = time.process_time()
            features = features_of(pooled, model, tokenizer, rows)
            seconds = time.process_time() - start
            np.savez(path_of(args.cache, name, encoder), seconds=seconds, **features)
            print(f"{encoder} on {name}: {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
