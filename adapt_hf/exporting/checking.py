"""Comparing an export's answers with its source's, on the user's rows or on made-up inputs."""

import random
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.examples import Examples
from ..errors import AdaptError
from ..runs.predicting.base import BasePredictor
from ..runs.predicting.onnx_predictor import ExportedPredictor
from ..runs.predicting.predictor import Predictor
from ..runtime.answers import Prediction, softmax
from ..runtime.entities import words_of
from ..scoring.judging import judge
from ..tasks.speech import window_of
from ..tasks.tagging import window_length, word_logits

# For the made-up inputs, on which int8 also calibrates.
SENTENCES = (
    "I ordered a kettle two weeks ago, and it still has not arrived.",
    "Why was my card charged twice?",
    "thanks, that worked :)",
    "Maria Okafor joined the University of Lisbon in March 2019.",
    "The film is slow at first but the last hour is wonderful!",
    "Shares fell 3.5% on Tuesday after the bank warned of lower profits in Japan and Brazil.",
    "WHAT A WASTE OF MONEY... never again",
    "How many people live in the largest city of Canada?",
    "Patients who took 20 mg a day reported fewer headaches than the control group did.",
    "can't log in, it says error 403 (see the screenshot)",
    "United won 2-1, thanks to a late goal by their captain.",
    "Either party may end this agreement with thirty days' written notice.",
    "Die Lieferung kam zu spät, aber die Qualität ist gut.",
    "¿Dónde puedo cambiar mi contraseña?",
    "Спасибо, всё работает.",
    "لم يصل الطلب حتى الآن",
    "我想取消这个订单。",
)
CLIP_SECONDS = (0.01, 0.4, 1.3, 3.1)
# The most that any probability may change in float. `familiarity` is a rank among few rows, so it moves in steps.
FLOAT_CHANGE, FLOAT_FAMILIARITY = 1e-4, 0.02
# In int8: the most that a row's largest change may be on average, and the most of the score that may be lost.
INT8_CHANGE, INT8_LOSS = 0.05, 0.02


def made_up_texts(source: Predictor, rng: random.Random) -> list[str]:
    """Sentences in part and whole, the labels' names, words from all of the vocabulary, and a long text."""
    tokenizer, config = source.processor, source.model.config
    words = " ".join(SENTENCES[:12]).split()
    texts = [" ".join(parts[rng.randrange(len(parts) // 2 + 1) :]) for parts in map(str.split, SENTENCES)]
    texts += [name.replace("_", " ") for name in rng.sample(source.outputs, min(8, len(source.outputs)))]
    for count in (1, 5, 12, 30):
        texts.append(tokenizer.decode(rng.choices(range(len(tokenizer)), k=count), skip_special_tokens=True))
    window = getattr(config, "window_tokens", None) or window_length(tokenizer, config)
    return [*texts, "", " ".join(rng.choices(words, k=min(window, 512) + 8))]


def made_up_clips(source: Predictor, rng: random.Random) -> list[dict[str, Any]]:
    """A buzz that rises and falls like a voice, with some noise. The last has two windows."""
    rate, noise, clips = source.processor.sampling_rate, np.random.default_rng(rng.getrandbits(32)), []
    for count in (*(int(rate * one) for one in CLIP_SECONDS), window_of(source.model, source.processor) + 1001):
        times = np.arange(count) / rate
        phase = 2 * np.pi * np.cumsum(rng.uniform(100, 220) * (1 + 0.2 * np.sin(rng.uniform(2, 9) * times))) / rate
        buzz = sum(np.sin(k * phase) * np.sin(rng.uniform(1, 15) * times + k) / k for k in range(1, 24))
        samples = rng.uniform(0.03, 0.3) * buzz * np.sin(7 * times) ** 2 + noise.normal(0, 0.003, count)
        clips.append({"array": samples.astype(np.float32), "sampling_rate": rate})
    return clips


def made_up_inputs(source: Predictor, seed: int, long: bool = True) -> Examples:
    """Rows of varied lengths. With `long`, the last is too long for one window."""
    rng = random.Random(seed)
    rows: list[dict[str, Any]]
    if source.task.reader.name == "speech":
        rows = [{"audio": clip} for clip in made_up_clips(source, rng)]
    else:
        rows = [{"text": text} for text in made_up_texts(source, rng)]
    rows = rows if long else rows[:-1]
    if source.record and source.record.task == "pair":
        rows = [
            row | {"text_pair": other["text"]} for row, other in zip(rows, rng.sample(rows, len(rows)), strict=True)
        ]
    places = [f"input {index + 1}" for index in range(len(rows))]
    return Examples("made-up inputs", rows, places, rows, columns={name: name for name in rows[0]})


@dataclass
class Answers:
    """`values` has each row's probabilities (of each word's tags, for entities), or its number."""

    predictions: list[Prediction]
    values: list[np.ndarray]
    seconds: float


def answers_of(predictor: Any, rows: Examples) -> Answers:
    for _ in range(2):
        start = time.perf_counter()
        predictions = predictor.answer(rows)
        if (seconds := time.perf_counter() - start) > 0.1:  # a shorter first pass is mostly the filling of caches
            break
    if "entities" not in predictions[0]:
        values = [np.array([*one["scores"].values()] if "scores" in one else [one["value"]]) for one in predictions]
        return Answers(predictions, values, seconds)
    words = list(map(words_of, rows.rows))  # compare tags, since a broken graph also finds no entities
    if isinstance(predictor, ExportedPredictor):
        logits = predictor.model.word_logits(words)
    else:
        logits = word_logits(predictor.model, predictor.processor, words)
    return Answers(predictions, list(map(softmax, logits)), seconds)


def decision(prediction: Prediction) -> Any:
    if "entities" in prediction:
        return [(one["start"], one["end"], one["label"]) for one in prediction["entities"]]
    return prediction.get("label", prediction.get("labels"))


@dataclass
class Check:
    """
    Attributes:
        agreement: The share of rows with the same label, labels or entities. `None` for regression.
        largest_change: Of any probability. For regression, of the value, as a share of the largest value.
        mean_change: The mean over rows of their largest change.
        speed_up: The source's time over the export's, on these rows.
        score: The name of the score that the rows' labels gave, if they had any.
    """

    rows: int
    agreement: float | None
    largest_change: float
    mean_change: float
    familiarity_change: float
    speed_up: float
    score: str | None = None
    source_score: float | None = None
    export_score: float | None = None


def compare(source: BasePredictor, rows: Examples, expected: Answers, found: Answers) -> Check:
    pairs = list(zip(expected.predictions, found.predictions, strict=True))
    changes = np.array([np.abs(a - b).max(initial=0) for a, b in zip(expected.values, found.values, strict=True)])
    if regression := "value" in pairs[0][0]:
        changes /= max(np.abs(expected.values).max(), 1e-12)
    check = Check(
        rows=len(rows),
        agreement=None if regression else float(np.mean([decision(a) == decision(b) for a, b in pairs])),
        largest_change=float(changes.max()),
        mean_change=float(changes.mean()),
        familiarity_change=max(abs(a.get("familiarity", 0) - b.get("familiarity", 0)) for a, b in pairs),
        speed_up=expected.seconds / found.seconds,
    )
    if rows.rows[0].keys() & {"label", "tags"}:
        check.score = source.task.headline.title
        check.source_score, check.export_score = (score_of(rows, one) for one in (expected, found))
    return check


def score_of(rows: Examples, answers: Answers) -> float:
    judged = list(map(judge, rows.rows, answers.predictions))
    return sum(one.earned for one in judged) / max(1, sum(one.possible for one in judged))


def require_same(check: Check, where: str) -> None:
    if not (check.largest_change <= FLOAT_CHANGE and check.familiarity_change <= FLOAT_FAMILIARITY):
        change = check.familiarity_change if check.largest_change <= FLOAT_CHANGE else check.largest_change
        raise AdaptError(
            f"The export does not answer as the model does: on {where}, it is off by up to {change:.2g}, and the limit "
            f"is {FLOAT_CHANGE:g}. Nothing was written. Use the model in torch, or train on a BERT-like encoder."
        )


def require_close(check: Check, where: str) -> None:
    """The limit on the score has one row of slack, since a small set would otherwise fail by chance."""
    fault, lost = None, (check.source_score or 0) - (check.export_score or 0)
    if not check.mean_change <= INT8_CHANGE:
        fault = f"changes the answers by {check.mean_change:.3f} on average, and the limit is {INT8_CHANGE}"
    elif check.agreement is not None and lost > INT8_LOSS + 1 / check.rows:
        fault = f"lowers the {check.score} from {check.source_score:.4f} to {check.export_score:.4f}"
    if fault:
        raise AdaptError(f"On {where}, int8 {fault}. Nothing was written. Export without --int8.")
