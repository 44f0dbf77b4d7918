"""How many planted wrong labels come early among the suspects, beside cleanlab on frozen features."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.data.splits import read_splits
from adapt_hf.recipes.request import Request
from adapt_hf.reviewing.frozen import frozen_features, frozen_scores
from adapt_hf.runs.fitting.preflight import checked_plan

from ..runner import Run
from ..texts.suites import Set, mislabelled
from .intervals import OPTIONS

ROWS, WRONG, LOOKED_AT = 300, 30, 60


def cleanlab_orders(features: np.ndarray, rows: Examples, seed: int) -> dict[str, np.ndarray]:
    """As in its tutorial for texts, and with its other score and a weaker penalty."""
    from cleanlab.rank import get_label_quality_scores

    labels, orders = np.unique(rows.column("label"), return_inverse=True)[1], {}
    features = features / np.linalg.norm(features, axis=1, keepdims=True)
    for c in (1, 10):
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        model = LogisticRegression(C=c, max_iter=400)
        chances = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
        for method in ("self_confidence", "normalized_margin"):
            orders[f"{method}, C={c}"] = np.argsort(get_label_quality_scores(labels, chances, method=method))
    return orders


def planted(data: Path, name: str, seed: int, folder: Path, frozen: bool = False) -> Run:
    """With `frozen`, nothing is trained, and our ranking is the half of `review`'s that the frozen encoder gives."""
    rows, wrong = mislabelled(Set(name, rows=ROWS).draw(data, seed)[0].rows, WRONG, seed)
    request = Request.of(dict(OPTIONS))
    train = (splits := read_splits(rows, request.data)).train
    features = frozen_features(plan := checked_plan(splits, request), train)
    if frozen:
        scores = frozen_scores(features, plan.outputs, *filter(None, [train, plan.names]))
        ours = np.argsort(scores[range(ROWS), list(map(plan.outputs.index, train.column("label")))]).tolist()
    else:
        suspects = adapt_hf.review(rows, folder / "review", seed=seed, **OPTIONS)["suspects"]
        ours = [train.places.index(one["place"]) for one in suspects]

    def found(order: Any) -> int:
        return len(wrong.intersection(order[:LOOKED_AT]))

    theirs = cleanlab_orders(features[:ROWS], train, seed)
    return {"found": found(ours), "cleanlab": {setting: found(order) for setting, order in theirs.items()}}
