"""CIAug's robustness test: a share of each text's words swapped for WordNet synonyms."""

import os
import random
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...console import notice
from ...errors import AdaptError
from ..examples import Examples

SHARE = 0.1
DEBIAN_FOLDER = "/usr/share/wordnet"
_FILES = ("data.noun", "data.verb", "data.adj", "data.adv")
_WORD = re.compile(r"\w+(?:['’-]\w+)*")
# Shorter entries are mostly abbreviations and symbols.
_FEWEST_LETTERS = 3

Synonyms = dict[str, list[str]]


def wordnet() -> Synonyms:
    """The database in the folder that WordNet's own variable `WNSEARCHDIR` names, or else in Debian's."""
    return _read_wordnet(Path(os.environ.get("WNSEARCHDIR") or DEBIAN_FOLDER))


@cache
def _read_wordnet(folder: Path) -> Synonyms:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # here, as it takes a second to import

    found = defaultdict(set)
    for path in (folder / name for name in _FILES):
        try:
            lines = path.read_text(encoding="utf-8").splitlines()
            # The licence at the top of each file is indented.
            synsets = [_members(line) for line in lines if line[:1].strip()]
        except (OSError, ValueError, IndexError) as error:
            raise AdaptError(
                f"Swapping synonyms needs WordNet, and {path} is missing or is not its database. On Debian or Ubuntu, "
                "run `apt-get install wordnet-base`. Elsewhere, download WordNet 3 from wordnet.princeton.edu and set "
                "WNSEARCHDIR to its dict folder."
            ) from error
        for members in synsets:
            for word in members:
                found[word].update(members)
    swappable = (word for word in found.keys() - ENGLISH_STOP_WORDS if len(found[word]) > 1)
    return {word: sorted(found[word] - {word}) for word in swappable}


def _members(synset: str) -> list[str]:
    """A line's words, without names. Their count is its fourth field, in hexadecimal, and a number follows each."""
    fields = synset.split()
    words = (word.partition("(")[0].replace("_", " ") for word in fields[4 : 4 + 2 * int(fields[3], 16) : 2])
    return [word for word in words if word.islower() and len(word) >= _FEWEST_LETTERS]


def swap_synonyms(examples: Examples, share: float = SHARE) -> tuple[Examples, float]:
    """The rows with words swapped, and the share of all words that were. A text is always changed in the same way."""
    if not 0 < share <= 1:
        raise AdaptError(f"--perturb-share is {share}; give a share above 0 and at most 1, such as {SHARE}.")
    fields = [field for field in ("text", "text_pair") if field in examples.columns and field in examples.rows[0]]
    if not fields:
        raise AdaptError(f"--perturb synonyms rewords texts and sentence pairs, and {examples.source} has neither.")
    synonyms, rows, swapped, words = wordnet(), [dict(row) for row in examples.rows], 0, 0
    for row in rows:
        for field in fields:
            words += len(_WORD.findall(row[field]))
            row[field], count = _reworded(row[field], share, synonyms)
            swapped += count
    if not swapped:
        raise AdaptError(
            f"No word of {examples.source} was swapped. WordNet knows only English; for a few short English texts, "
            "raise --perturb-share."
        )
    if swapped < share * words / 2:
        notice(
            f"{examples.source}: only {swapped / words:.1%} of the words were swapped. Stop words and names stay, "
            "and WordNet knows only English."
        )
    return replace(examples, rows=rows), swapped / words


def _reworded(text: str, share: float, synonyms: Synonyms) -> tuple[str, int]:
    rng, words = random.Random(text.encode(errors="replace")), list(_WORD.finditer(text))
    # Past the first word, a capital marks a name.
    known = [word for word in words if word[0].lower() in synonyms and (word[0].islower() or word is words[0])]
    # Rounded at random, so that short texts lose the same share of their words as long ones.
    count = min(int(share * len(words) + rng.random()), len(known))
    for word in sorted(rng.sample(known, count), key=lambda word: -word.start()):
        other = rng.choice(synonyms[word[0].lower()])
        text = text[: word.start()] + (other if word[0].islower() else other.capitalize()) + text[word.end() :]
    return text, count
