"""A model of eight rows a class, and then piles of later rows with two new topics or with none."""

import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np

import adapt_hf
from adapt_hf.labelling.novelty import new_topics
from adapt_hf.runs.predicting.summary import is_out_of_line
from adapt_hf.runtime.abstaining import MIN_FAMILIARITY

from ..runner import Run
from .sets import classes, half, vectors_of

SHOTS, PILES, NEW_ROWS = 8, 4, 30


def measure(data: Path, key: Run) -> Run:
    texts, rng = classes(data, key["set"]), Random(key["seed"])
    names = half(data, key["set"], tuning=False)
    rng.shuffle(names)
    count = min(10, len(names) - 2)
    known, others = names[:count], names[count : count + 2 * PILES]
    later = {name: texts[name][SHOTS:] for name in known} | {name: texts[name][:NEW_ROWS] for name in others}
    rows = [{"text": text, "label": name} for name in known for text in texts[name][:SHOTS]]
    with tempfile.TemporaryDirectory() as folder:
        run = adapt_hf.fit(rows, folder, preset="fast", method=key["method"], seed=key["seed"], disable_tqdm=True)
        answers = {one["input"]["text"]: one for one in run.predict([text for own in later.values() for text in own])}

        def pile(new: list[str]) -> tuple[list[str], Run]:
            old = [text for name in known for text in rng.sample(later[name], 20 if new else 26)]
            whole = old + [text for name in new for text in later[name]]
            shown = new_topics(vectors_of(whole), [answers[text] for text in whole]) >= 0
            unfamiliar = sum(answers[text].get("familiarity", 1) < MIN_FAMILIARITY for text in whole)
            given = (Counter(answers[text]["label"] for text in later[name]) for name in new)
            return whole, {
                "found": shown[len(old) :].reshape(-1, NEW_ROWS).mean(1).round(4).tolist(),
                "in_one_class": [round(max(one.values()) / NEW_ROWS, 4) for one in given],
                "others": round(float(shown[: len(old)].mean()), 4),
                "unfamiliar": round(unfamiliar / len(whole), 4),
                "predict_warns": bool(is_out_of_line(unfamiliar, len(whole))),
            }

        piles = [pile(others[at : at + 2]) for at in range(0, len(others) - 1, 2)] + [pile([]) for _ in range(PILES)]
        first = piles[0][0]
        offered = [row["text"] for row in adapt_hf.suggest(first, model=folder, rows=20)]
    shares = {"offered": float(np.isin(offered, first[-2 * NEW_ROWS :]).mean()), "chance": 2 * NEW_ROWS / len(first)}
    return {"piles": [figures for _, figures in piles], **shares}
