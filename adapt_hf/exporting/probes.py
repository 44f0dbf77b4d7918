"""Made-up inputs of varied shapes. An export is checked on them, and int8 takes its scales from them."""

import random
from typing import Any

import numpy as np

from ..data.examples import Examples
from ..runs.predicting.predictor import Predictor
from ..tasks.speech import window_of
from ..tasks.tagging import window_length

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


def probe_texts(source: Predictor, rng: random.Random) -> list[str]:
    """Sentences in part and whole, the labels' names, words from all of the vocabulary, and a long text."""
    tokenizer, config = source.processor, source.model.config
    words = " ".join(SENTENCES[:12]).split()
    texts = [" ".join(parts[rng.randrange(len(parts) // 2 + 1) :]) for parts in map(str.split, SENTENCES)]
    texts += [name.replace("_", " ") for name in rng.sample(source.outputs, min(8, len(source.outputs)))]
    for count in (1, 5, 12, 30):
        texts.append(tokenizer.decode(rng.choices(range(len(tokenizer)), k=count), skip_special_tokens=True))
    window = getattr(config, "window_tokens", None) or window_length(tokenizer, config)
    return [*texts, "", " ".join(rng.choices(words, k=min(window, 512) + 8))]


def probe_clips(source: Predictor, rng: random.Random) -> list[dict[str, Any]]:
    """A buzz that rises and falls like a voice, with some noise. The last has two windows."""
    rate, noise, clips = source.processor.sampling_rate, np.random.default_rng(rng.getrandbits(32)), []
    for count in (*(int(rate * one) for one in CLIP_SECONDS), window_of(source.model, source.processor) + 1001):
        times = np.arange(count) / rate
        phase = 2 * np.pi * np.cumsum(rng.uniform(100, 220) * (1 + 0.2 * np.sin(rng.uniform(2, 9) * times))) / rate
        buzz = sum(np.sin(k * phase) * np.sin(rng.uniform(1, 15) * times + k) / k for k in range(1, 24))
        samples = rng.uniform(0.03, 0.3) * buzz * np.sin(7 * times) ** 2 + noise.normal(0, 0.003, count)
        clips.append({"array": samples.astype(np.float32), "sampling_rate": rate})
    return clips


def probes(source: Predictor, seed: int, long: bool = True) -> Examples:
    """With `long`, the last is too long for one window."""
    rng = random.Random(seed)
    rows: list[dict[str, Any]]
    if source.task.reader.name == "speech":
        rows = [{"audio": clip} for clip in probe_clips(source, rng)]
    else:
        rows = [{"text": text} for text in probe_texts(source, rng)]
    rows = rows if long else rows[:-1]
    if source.record and source.record.task == "pair":
        rows = [
            row | {"text_pair": other["text"]} for row, other in zip(rows, rng.sample(rows, len(rows)), strict=True)
        ]
    places = [f"input {index + 1}" for index in range(len(rows))]
    return Examples("made-up inputs", rows, places, rows, columns={name: name for name in rows[0]})
