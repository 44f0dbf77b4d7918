"""`discover`'s groups, k-means and BERTopic, all on the same vectors."""

from pathlib import Path
from random import Random

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

from adapt_hf.labelling.grouping import find_groups

from ..runner import Run
from .sets import TOPICS, classes, half, vectors_of

# The number of classes, and the numbers of rows from which each class draws its own.
PILES = {"even": (10, [50]), "uneven": (10, [10, 15, 25, 50, 50]), "few": (3, [50]), "many": (30, [50])}


def k_means(vectors: np.ndarray, texts: list[str], seed: int) -> np.ndarray:
    distances = (1 - vectors @ vectors.T).clip(0)
    np.fill_diagonal(distances, 0)
    found = (KMeans(count, n_init=3, random_state=seed).fit_predict(vectors) for count in range(2, 21))
    return max(found, key=lambda groups: silhouette_score(distances, groups, metric="precomputed"))


def bertopic(vectors: np.ndarray, texts: list[str], seed: int) -> dict[str, np.ndarray]:
    """With its defaults, and then with each outlier given to the nearest topic."""
    from bertopic import BERTopic
    from umap import UMAP

    model = BERTopic(umap_model=UMAP(15, 5, min_dist=0.0, metric="cosine", random_state=seed), language="multilingual")
    topics, _ = model.fit_transform(texts, vectors)
    whole = model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors) if -1 in topics else topics
    return {"BERTopic": np.array(topics), "BERTopic, no outliers": np.array(whole)}


def measure(data: Path, key: Run) -> Run:
    name, seed, rng = key["set"], key["seed"], Random(key["seed"])
    names, (count, sizes) = half(data, name, tuning=False), PILES[key["pile"]]
    if name in TOPICS:
        rows = [(text, one) for one in names for text in rng.sample(classes(data, name)[one], TOPICS[name] * 4 // 5)]
    else:
        rows = [
            (text, one) for one in rng.sample(names, count) for text in classes(data, name)[one][: rng.choice(sizes)]
        ]
    texts, truth = map(list, zip(*rows, strict=True))
    vectors = vectors_of(texts)
    if key["methods"] == "bertopic":
        found = bertopic(vectors, texts, seed)
    else:
        found = {"discover": find_groups(vectors), "discover --groups": find_groups(vectors, len(set(truth)))}
        found |= {"k-means": k_means(vectors, texts, seed)} if key["pile"] != "many" else {}
    scores = {method: round(adjusted_rand_score(truth, groups), 4) for method, groups in found.items()}
    return {"ari": scores, "groups": {method: len(set(groups) - {-1}) for method, groups in found.items()}}
