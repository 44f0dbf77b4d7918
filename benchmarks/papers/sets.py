"""The data sets at both scales, and the folder that each is expected in."""

from dataclasses import dataclass, field, replace
from typing import Any

BERT, MBERT = "google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-uncased"
XLSR = "facebook/wav2vec2-large-xlsr-53"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CASED_MBERT, PAIR_MINILM = "google-bert/bert-base-multilingual-cased", "cross-encoder/ms-marco-MiniLM-L6-v2"
WHISPER, WAV2VEC2 = "openai/whisper-base", "facebook/wav2vec2-base-960h"
# Of 12.
CIAUG_LAYERS = [3, 4, 6, 7, 9, 12]


@dataclass(frozen=True)
class Set:
    """Each split is a file or a folder of clips below the data folder, under its name with any suffix.

    Attributes:
        shots: Training rows a class, drawn by each seed.
        rows: Training rows in all, drawn by each seed.
        test_rows: A fixed sample of the test rows.
        options: Training options. At the papers' scale they are laid over the table's.
        by_method: At the reduced scale, options that single methods take in their place.
        like: At the reduced scale, the paper's set whose gaps it is held against.
        pool: A fixed sample of the training rows, which the seeds draw from. It bounds the features to compute.
        unheard: The share of the training clips that each seed holds out by speaker, and scores on.
    """

    title: str
    train: str
    test: str
    encoder: str
    shots: int | None = None
    rows: int | None = None
    test_rows: int | None = None
    label_column: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    by_method: dict[str, dict[str, Any]] = field(default_factory=dict)
    like: str | None = None
    pool: int | None = None
    unheard: float | None = None

    @property
    def frozen(self) -> bool:
        return self.options.get("freeze") == "encoder"


def _in(folder: str, title: str, encoder: str = BERT, test: str = "test", **more: Any) -> Set:
    return Set(title, f"{folder}/train", f"{folder}/{test}", encoder, **more)


_XNLI = {
    code: _in(f"xnli/{code}", f"XNLI {code}", BERT if code == "en" else MBERT)
    for code in ("ar", "de", "en", "es", "hi", "ru", "sw", "tr", "ur", "zh")
}

_SPEECH = {"learning_rate": 1e-4, "head_learning_rate": 1e-4, "num_train_epochs": 8, "adam_epsilon": 1e-6}

PAPER = {
    **{f"xnli-{code}": one for code, one in _XNLI.items()},
    **{f"xnli-{code}-600": replace(one, title=f"{one.title}, 600 rows", shots=200) for code, one in _XNLI.items()},
    "xnli-ar-de": Set("XNLI ar to de", "xnli/ar/train", "xnli/de/test", MBERT),
    "xnli-zh-sw": Set("XNLI zh to sw", "xnli/zh/train", "xnli/sw/test", MBERT),
    "conll": _in("conll2003", "CoNLL en"),
    "conll-de": _in("conll2003_de", "CoNLL de", MBERT),
    "shemo": _in("shemo", "ShEMO", XLSR, rows=400, test_rows=100, options=_SPEECH),
    "urdu": _in("urdu_ser", "Urdu SER", XLSR, options=_SPEECH),
    "emovo": _in("emovo", "EmoVO", XLSR, options=_SPEECH),
    "rte": _in("rte", "RTE", test="validation"),
    "mrpc": _in("mrpc", "MRPC", test="validation"),
    "cola": _in("cola", "CoLA", test="validation"),
    "sst2": _in("sst2", "SST-2", rows=10_000),
    "trec": _in("trec", "TREC coarse", label_column="label"),
    "trec-fine": _in("trec", "TREC fine", label_column="label_fine"),
    "ttc": _in("ttc3600", "TTC", MBERT),
    "ahs": _in("ahs", "AHS", MBERT),
}

_PAIRS = {"max_steps": 76, "max_length": 64, "learning_rate": 5e-5, "freeze": "embeddings"}

_SHORT = {"max_steps": 65, "freeze": "embeddings"}
_SMALL_BATCHES = _SHORT | {"max_steps": 50, "per_device_train_batch_size": 8, "learning_rate": 1e-4}
_HEAD_ALONE = {"freeze": "encoder", "num_train_epochs": 10, "per_device_train_batch_size": 32}
_HALF_MIXED = {method: {"plain_steps": 0.5} for method in ("ssmix", "hsmix", "hsmix-c", "adapt-ssmix")}


def _reduced(like: str, encoder: str = MINILM, remark: str = "", **changes: Any) -> Set:
    """XNLI's validation rows stand in for its translated training rows."""
    one = PAPER[like]
    title = ", ".join(filter(None, [one.title.partition(",")[0], remark]))
    train = one.train.replace("train", "validation") if like.startswith("xnli") else one.train
    return replace(one, title=title, train=train, encoder=encoder, like=like, **changes)


_URDU = _reduced("urdu", WAV2VEC2, "frozen", options=_HEAD_ALONE | {"num_train_epochs": 30})

REDUCED = {
    "trec-500": _reduced("trec", remark="500 rows", rows=500, options={"freeze": "embeddings"}),
    "trec-200": _reduced("trec", remark="200 rows", rows=200, options=_SHORT, by_method=_HALF_MIXED),
    "sst2-200": _reduced("sst2", rows=200, test_rows=500, options=_SMALL_BATCHES),
    "mrpc-200": _reduced(
        "mrpc",
        PAIR_MINILM,
        rows=200,
        options=_SMALL_BATCHES,
        by_method=_HALF_MIXED | {"ciaug": {"mix_layers": CIAUG_LAYERS}},
    ),
    "conll-200": _reduced("conll", rows=200, test_rows=400, options=_SHORT | {"learning_rate": 2e-4}),
    "xnli-en-small": _reduced(
        "xnli-en-600", test_rows=1000, options=_PAIRS, by_method={"finetune": {"learning_rate": 2e-4}}
    ),
    "xnli-hi-150": _reduced(
        "xnli-hi-600", MULTILINGUAL_MINILM, shots=50, test_rows=50, options=_PAIRS | {"max_steps": 20, "freeze": "6"}
    ),
    # Every row is cut to the same length.
    "xnli-tr-timed": _reduced(
        "xnli-tr-600",
        CASED_MBERT,
        shots=8,
        test_rows=8,
        options={"max_steps": 5, "per_device_train_batch_size": 8, "max_length": 24, "freeze": "embeddings"},
    ),
    "xnli-en-de-small": Set(
        "XNLI en to de",
        "xnli/en/validation",
        "xnli/de/test",
        MULTILINGUAL_MINILM,
        200,
        test_rows=500,
        options=_PAIRS | {"max_steps": 60, "learning_rate": 1e-4, "freeze": "6"},
        by_method=_HALF_MIXED,
    ),
    **{
        f"xnli-{code}-frozen": _reduced(
            f"xnli-{code}-600", CASED_MBERT, "frozen", pool=750, test_rows=500, options=_HEAD_ALONE
        )
        for code in ("en", "de")
    },
    "conll-frozen": _reduced(
        "conll",
        CASED_MBERT,
        "frozen",
        pool=400,
        rows=200,
        test_rows=400,
        # With half the steps at a third of the rate, `hvib-paper` has yet to tag anything.
        options=_HEAD_ALONE | {"per_device_train_batch_size": 16, "num_train_epochs": 20, "head_learning_rate": 3e-3},
    ),
    "urdu-frozen": _URDU,
    "urdu-unheard": replace(_URDU, title="Urdu SER, frozen, unheard speakers", train="urdu_ser/clips", unheard=0.2),
    # For δ alone.
    "conll-small": _in("conll2003", "CoNLL en", MINILM),
    "urdu-small": _in("urdu_ser", "Urdu SER", WHISPER),
    "mrpc-small": _in("mrpc", "MRPC", MINILM, "validation"),
    **{
        f"xnli-{code}-small": Set(f"XNLI {code}", f"xnli/{code}/validation", f"xnli/{code}/test", MULTILINGUAL_MINILM)
        for code in ("hi", "tr", "de", "sw")
    },
}

SETS = PAPER | REDUCED
