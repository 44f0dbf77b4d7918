"""Warnings about what spoils small datasets."""

import difflib
import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from ..errors import listed
from .cells import counted, quoted
from .examples import Examples, input_keys
from .language import looks_english

RARE_CLASS_ROWS = 3
_MULTILINGUAL_VOCABULARY = 60_000
_ENGLISH_WORDS = "although everybody thought yesterday"
_SAMPLE_TEXTS = 500
_SAMPLE_CHARS = 500


def audit(train: Examples, evaluation: Examples | None, keys: list[list[str]]) -> list[str]:
    """One warning for each kind of fault found, with counts and examples.

    Args:
        keys: The classes of each training row.
    """
    rows_of: dict[Hashable, list[int]] = defaultdict(list)
    for index, key in enumerate(input_keys(train)):
        rows_of[key].append(index)
    repeated = [indices for indices in rows_of.values() if len(indices) > 1]
    warnings = [_duplicates(train, repeated), _conflicts(train, repeated), _rare_classes(train, keys)]
    if evaluation is not None:
        warnings += [_leaks(train, evaluation, rows_of), _shared_groups(train, evaluation)]
    return [warning for warning in warnings if warning]


def _answer(row: dict[str, Any]) -> Hashable:
    if "tags" in row:
        return tuple(row["tags"])
    return tuple(sorted(row["label"])) if isinstance(row.get("label"), list) else row.get("label")


def _shown(examples: Examples, index: int) -> str:
    """The start of a row's text, followed by a space. A clip is known by its place."""
    row = examples.rows[index]
    return "" if "audio" in row else quoted(" ".join(row["tokens"]) if "tokens" in row else row["text"], 40) + " "


def _duplicates(train: Examples, repeated: list[list[int]]) -> str | None:
    copies = []
    for indices in repeated:
        first: dict[Hashable, int] = {}
        copies += [(i, at) for i in indices if (at := first.setdefault(_answer(train.rows[i]), i)) != i]
    if not copies:
        return None
    shown = listed((f"{_shown(train, i)}({train.places[i]} repeats {train.places[at]})" for i, at in copies), 3)
    return f"{train.source} has {counted(len(copies), 'duplicate row')}, which will count extra: {shown}."


def _conflicts(train: Examples, repeated: list[list[int]]) -> str | None:
    shown = []
    for indices in repeated:
        first = {_answer(train.rows[index]): index for index in reversed(indices)}
        if len(first) > 1:
            sides = (
                train.places[i] + (f" has {quoted(train.rows[i]['label'])}" if "label" in train.rows[i] else "")
                for i in sorted(first.values())
            )
            shown.append(f"{_shown(train, indices[0])}({listed(sides, 3)})")
    if not shown:
        return None
    return f"{train.source} has {counted(len(shown), 'input')} with conflicting labels: {listed(shown, 3)}. Keep one."


def _rare_classes(train: Examples, keys: list[list[str]]) -> str | None:
    counts = Counter(dict.fromkeys(train.labels, 0))
    counts.update(name for names in keys for name in names)
    rare = [name for name in train.labels if counts[name] < RARE_CLASS_ROWS]
    if not rare:
        return None
    common = [name for name in train.labels if counts[name] >= RARE_CLASS_ROWS]
    # Only the first few are shown, and the search for a near name is slow.
    near = {name: difflib.get_close_matches(name, common, n=1, cutoff=0.85) for name in rare[:5]}
    shown = (
        f"{quoted(name)} ({counts[name]}{''.join(f'; is it {quoted(other)}?' for other in near.get(name, []))})"
        for name in rare
    )
    return (
        f"{train.source} has {counted(len(rare), 'class', 'classes')} too rare to learn well, with fewer than "
        f"{RARE_CLASS_ROWS} examples: {listed(shown)}. Add examples, or check the spelling."
    )


def _leaks(train: Examples, evaluation: Examples, rows_of: dict[Hashable, list[int]]) -> str | None:
    shown = [
        f"{_shown(evaluation, index)}({evaluation.places[index]}; {train.places[rows_of[key][0]]} in training)"
        for index, key in enumerate(input_keys(evaluation))
        if key in rows_of
    ]
    if not shown:
        return None
    return (
        f"{evaluation.source}: {len(shown):,} of {counted(len(evaluation), 'evaluation row')} also in the training "
        f"rows, and so no fair test: {listed(shown, 3)}."
    )


def _shared_groups(train: Examples, evaluation: Examples) -> str | None:
    trained = {row.get("group") for row in train.rows} - {None}
    shared = Counter(row["group"] for row in evaluation.rows if row.get("group") in trained)
    if not shared:
        return None
    return (
        f"{evaluation.source} shares {counted(len(shared), 'group')} with the training rows, in {shared.total():,} of "
        f"its {len(evaluation):,} rows: {listed(map(quoted, shared))}. Scores on new groups may be lower."
    )


def _sample(texts: Sequence[str]) -> list[str]:
    chosen = random.Random(0).sample(list(texts), min(len(texts), _SAMPLE_TEXTS))
    # An emoji is spelled by its name, in tokens that say nothing of the language.
    plain = ("".join(char for char in text[:_SAMPLE_CHARS] if unicodedata.category(char) != "So") for text in chosen)
    return [text for text in plain if text.strip()]


def _foreign_text(sample: list[str], tokenizer: Any) -> str | None:
    """An English vocabulary can spell German or Turkish, but only in many short pieces."""

    def pieces_a_word(text: str) -> float:
        words = [word for word in text.split() if word.isalpha()]
        return len(tokenizer(" ".join(words), add_special_tokens=False, verbose=False)["input_ids"]) / (len(words) or 1)

    english = len(tokenizer) < _MULTILINGUAL_VOCABULARY and pieces_a_word(_ENGLISH_WORDS) == 1
    if not english or pieces_a_word(" ".join(sample)) < 1.5 or looks_english(sample):
        return None
    return "The encoder has an English vocabulary, and the text does not look English. Try a multilingual --model."


def unreadable_text(texts: Sequence[str], tokenizer: Any) -> str | None:
    """A warning if the tokenizer turns much of the text into unknown tokens, or spells it out letter by letter."""
    sample = _sample(texts)
    if not sample:
        return None
    unknown, shattered = [], []
    for text, ids in zip(sample, tokenizer(sample, add_special_tokens=False, verbose=False)["input_ids"], strict=True):
        # In Chinese, Japanese and Korean a character is a word or a syllable, so only several tokens each is a fault.
        letters = sum(char.isalpha() and char < "\u2e80" for char in text)
        visible = sum(not char.isspace() for char in text)
        if not ids or ids.count(tokenizer.unk_token_id) > 0.3 * len(ids):
            unknown.append(text)
        elif visible >= 8 and len(ids) > (0.75 if letters > visible / 2 else 1.5) * visible:
            shattered.append(text)
    bad = unknown + shattered
    if len(bad) < 0.1 * len(sample):
        return _foreign_text(sample, tokenizer)
    fault = "largely become unknown tokens" if len(unknown) >= len(shattered) else "fall apart into single characters"
    return (
        f"The tokenizer cannot read {len(bad):,} of {counted(len(sample), 'text')} checked: they {fault}, such as "
        f"{quoted(max(unknown, shattered, key=len)[0], 40)}. Choose a --model that knows this language."
    )
