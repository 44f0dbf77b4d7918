"""Each preset's encoder. benchmarks/ says how they were chosen."""

from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ..console import notice
from ..data.examples import Examples
from ..data.language import is_english, uncovered_language
from ..options import PRESETS, TINY
from .by_task import FEW_CLASSES

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_MPNET = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
PARAPHRASE_MPNET = "sentence-transformers/paraphrase-mpnet-base-v2"
NLI_SMALL, NLI = "cross-encoder/nli-deberta-v3-xsmall", "cross-encoder/nli-deberta-v3-base"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
LABSE = "sentence-transformers/LaBSE"
# A run reads its rows whole several times. At this mean length, a preset affords that only with a smaller encoder.
DOCUMENT_CHARS = 1_000


class Candidate(NamedTuple):
    """An encoder that a run may start from.

    Attributes:
        layers: How many of its layers are kept, if not all.
        prior: Its log odds against the usual encoder, before any label is seen.
        remark: What the user is told of that prior.
    """

    name: str
    layers: int | None = None
    prior: float = 0.0
    remark: str = ""

    @property
    def title(self) -> str:
        return Path(self.name).name + f" up to layer {self.layers}" * bool(self.layers)


def are_documents(rows: Examples) -> bool:
    return fmean(map(len, rows.texts)) > DOCUMENT_CHARS


def by_preset(*encoders: tuple[str, str]) -> dict[str, tuple[str, str]]:
    """The last one given serves the presets above it too."""
    return {preset: encoders[min(index, len(encoders) - 1)] for index, preset in enumerate(PRESETS)}


# Each is a pair: for English, and for other languages.
FAST = (MINILM, MULTILINGUAL_MINILM)
ENCODERS = {
    "text": by_preset(FAST, ("intfloat/e5-base-v2", MULTILINGUAL_MPNET)),
    "many classes": by_preset(FAST, (MPNET, MULTILINGUAL_MPNET)),
    "pair": by_preset(FAST, (PARAPHRASE_MPNET, MULTILINGUAL_MPNET)),
    "tagging": by_preset((NLI_SMALL, XLM_ROBERTA), (NLI, XLM_ROBERTA)),
    "speech": by_preset(("openai/whisper-base",) * 2, ("openai/whisper-small",) * 2),
}
# An encoder's upper layers serve the task that it was trained for. Its middle ones say most about each word.
TAGGING_LAYERS = {NLI_SMALL: 6, NLI: 6, XLM_ROBERTA: 8}
# What the rows may choose in place of the usual encoder, by their kind and that encoder. LaBSE knows twice as many
# languages. Its upper layers serve the matching of translations, and classify worse.
ALTERNATIVES = {
    ("text", MULTILINGUAL_MPNET): [Candidate(LABSE, 6, prior=-2)],
    ("text", MULTILINGUAL_MINILM): [Candidate(LABSE, 4, prior=-2)],
}
# A whole entailment model knows whether one text follows from another, and its lower layers whether they say the same.
ENTAILMENT_MODELS = {
    MINILM: NLI_SMALL,
    PARAPHRASE_MPNET: NLI,
    MULTILINGUAL_MPNET: "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
}
ALTERNATIVES |= {("pair", usual): [Candidate(name), Candidate(name, 10)] for usual, name in ENTAILMENT_MODELS.items()}
# What an alternative's prior gains where the usual encoder was not trained on the texts' language.
UNCOVERED_LOG_ODDS = 4


def default_encoders(rows: Examples, preset: str, *others: Examples | None) -> list[Candidate]:
    """Those that the rows are to choose from, the likeliest first. Single texts under `fast` get that one alone.

    `others` are the rest of what the run reads, which has a say in the language alone.
    """
    name = usual_encoder(rows, preset, *others)
    usual = Candidate(name, TAGGING_LAYERS.get(name) if rows.kind == "tagging" else None)
    alternatives = [] if preset == TINY else ALTERNATIVES.get((rows.kind, usual.name), [])
    if alternatives and rows.kind == "text" and (language := uncovered_language(rows, *others)):
        remark = f"{usual.title} was not trained on the rows' language, which seems to be {language}."
        alternatives = [one._replace(prior=one.prior + UNCOVERED_LOG_ODDS, remark=remark) for one in alternatives]
    encoders = sorted([usual, *alternatives], key=lambda encoder: -encoder.prior)
    return encoders[:1] if preset == "fast" and rows.kind != "pair" else encoders


def usual_encoder(rows: Examples, preset: str, *others: Examples | None) -> str:
    kind, preset = rows.kind, "fast" if preset == TINY else preset
    if kind == "text":
        kind = "many classes" if len(rows.labels) > FEW_CLASSES else kind
        if are_documents(rows):
            preset = PRESETS[max(0, PRESETS.index(preset) - 1)]
    language = 0 if is_english(rows, *others) else 1
    encoder = ENCODERS[kind][preset][language]
    # For entities and pairs, best trains the same encoder for longer.
    if preset == "best" and kind not in ("tagging", "pair") and encoder == ENCODERS[kind]["balanced"][language]:
        notice("--preset best has no larger encoder for these rows, so it trains the same model as the default.")
    return encoder
