"""No model is scored or calibrated on rows that it was trained on. Every command asks here.

Training rows that are at hand are left out one by one. Those of a stored model are known only by its trace: a model is
published, so it holds nothing from which a row could be read or confirmed. A trace is one digest of all the inputs
together, and a few bits that their hashes voted on. Any other row agrees with its bit half of the time, and a training
row more often: one row proves nothing, but twenty do. Order, format, case, spacing and labels make no difference.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy.special import bdtrc

from ..console import notice
from ..data.cells import counted
from ..data.examples import Examples, input_keys
from ..data.splits import Splits
from ..errors import AdaptError, listed

Trace = dict[str, Any]
BITS_A_ROW, MOST_BITS = 4, 16_384
# Only the first rows are looked at. Each of two tests takes other rows for a model's own this rarely.
MOST_ROWS, FALSE_ALARMS = 100_000, 1e-4


def trace_of(rows: Examples) -> Trace:
    hashes = set(_hashes(rows))
    size = min(8 * -(-BITS_A_ROW * len(hashes) // 8), MOST_BITS)
    places, votes = _votes(hashes, size)
    digest = _digest(hashes)
    bits = np.bincount(places, 2 * votes - 1, size) + _tie_breaks(digest, size) > 0.5
    agreeing = round(float((bits[places] == votes).mean()), 2)
    return {"rows": len(hashes), "digest": digest, "bits": np.packbits(bits).tobytes().hex(), "agreeing": agreeing}


class OwnRows:
    """The training rows of one stored model, which messages call by its `name`.

    With `allowed`, scoring them is not refused, and `warning` says that it happened.
    """

    def __init__(self, name: str, traces: Sequence[Trace], allowed: bool = False) -> None:
        self.name, self.traces, self.allowed = name, traces, allowed
        self.warning: str | None = None

    def found_in(self, *rows: Examples | None) -> str | None:
        """A clause about the first of these sets that is sure to hold training rows."""
        return next(filter(None, (self._found(one.source, _hashes(one)) for one in rows if one)), None)

    def check(self, cure: str, *rows: Examples | None) -> None:
        """Refuse to score these rows if the model has seen them. A few rows show nothing, so pass their source too."""
        if not self.traces:
            self.warning = f"If {self.name} was trained on any of these rows, the scores are too good."
            notice(self.warning)
        self._refuse(self.found_in(*rows), cure)

    def check_splits(self, splits: Splits) -> None:
        """The same for a run's evaluation rows. A model of exactly this run's training rows has seen none of them."""
        own = _digest(set(_hashes(splits.train)))
        if splits.evaluation and not (self.traces and all(trace["digest"] == own for trace in self.traces)):
            others = OwnRows(self.name, [trace for trace in self.traces if trace["digest"] != own], self.allowed)
            cure = "Score on rows that it has not seen, with --eval, or give a plain encoder in its place."
            others.check(cure, splits.evaluation, splits.drawn_from if splits.held else None)
            self.warning = others.warning

    def checked(self, parts: Iterable[Examples], cure: str) -> Iterator[Examples]:
        """The same for rows that are read a part at a time. The refusal comes before the last part."""
        hashes: list[bytes] = []
        for part, following in pairwise(chain(parts, [None])):
            assert part is not None
            if self.traces and len(hashes) < MOST_ROWS:
                hashes += _hashes(part)
            if following is None:
                self._refuse(self._found(part.source, hashes), cure)
            yield part

    def _refuse(self, found: str | None, cure: str) -> None:
        if found and not self.allowed:
            raise AdaptError(f"{found}, so the scores would be too good. {cure}")
        if found:
            self.warning = f"{found}, so the scores are too good."
            notice(self.warning)

    def _found(self, source: str, hashes: list[bytes]) -> str | None:
        hashes = list(dict.fromkeys(hashes))
        if _digest(hashes) in (trace["digest"] for trace in self.traces):
            return f"{source} holds the very rows that {self.name} was trained on"
        count = round(min(sum(_likely_count(trace, hashes) for trace in self.traces), len(hashes)))
        return f"{source} holds about {counted(count, 'row')} that {self.name} was trained on" if count else None


def without_rows(parts: Iterable[Examples], trained: Sequence[Examples]) -> Iterator[Examples]:
    """The rows to score whose input is not among the `trained` ones. Refuses to leave none."""
    known, left_out, kept = {key for rows in trained for key in input_keys(rows)}, list[str](), 0
    for part in parts:
        shared = [index for index, key in enumerate(input_keys(part)) if key in known] if known else []
        left_out, kept = left_out + [part.places[index] for index in shared], kept + len(part) - len(shared)
        if len(shared) < len(part):
            yield part.without(shared)
    if left_out and not kept:
        raise AdaptError(f"Every row of {part.source} is also a training row, so none can be scored. Give other rows.")
    if left_out:
        notice(
            f"{part.source}: left {len(left_out):,} of {counted(len(left_out) + kept, 'row')} out of the scores, "
            f"for being training rows too: {listed(left_out, 3)}."
        )


def without_training_rows(splits: Splits, allowed: bool = False) -> Splits:
    """Without the evaluation rows that are training rows too, unless those are `allowed`. `scored_on` counts them."""
    if splits.evaluation is None:
        return splits
    known = set(input_keys(splits.train))
    if not (count := sum(key in known for key in input_keys(splits.evaluation))):
        return splits
    shared = f"{counted(count, 'row')} shared with the training data"
    if allowed:
        return replace(splits, scored_on=f"{splits.scored_on}, with {shared}")
    (evaluation,) = without_rows([splits.evaluation], [splits.train])
    return replace(splits, evaluation=evaluation, scored_on=f"{splits.scored_on}, less {shared}")


def _likely_count(trace: Trace, hashes: list[bytes]) -> float:
    """How many of these different rows are the trace's; 0 unless chance is ruled out."""
    rows = trace["rows"]
    if trace["digest"] in (_digest(hashes[:rows]), _digest(hashes[-rows:])):  # a file that has grown at one end
        return rows
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(trace["bits"]), np.uint8))
    places, votes = _votes(hashes, len(bits))
    agree = bits[places] == votes
    if bdtrc(agree.sum() - 1, len(votes), 0.5) < FALSE_ALARMS:
        return min((agree.sum() - len(votes) / 2) / max(trace["agreeing"] - 0.5, 0.01), rows)
    # Among many other rows, this tells more: each bit that differs from its tie-break had a training row's vote.
    turned = np.flatnonzero(bits != _tie_breaks(trace["digest"], len(bits)))
    voted, chance = int(np.isin(turned, places[agree]).sum()), 1 - (1 - 0.5 / len(bits)) ** len(votes)
    if voted and bdtrc(voted - 1, len(turned), chance) < FALSE_ALARMS:
        return rows * (voted / len(turned) - chance) / (1 - chance)
    return 0


def _tie_breaks(digest: str, size: int) -> np.ndarray:
    return np.frombuffer(hashlib.shake_256(bytes.fromhex(digest)).digest(size), np.uint8) % 2


def _hashes(examples: Examples) -> list[bytes]:
    return [hashlib.sha256(ascii(key).encode()).digest()[:8] for key in input_keys(examples)]


def _votes(hashes: Collection[bytes], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bit, and the value that it votes for."""
    numbers = np.frombuffer(b"".join(hashes), "<u8")
    return (numbers // 2 % size).astype(int), (numbers % 2).astype(int)


def _digest(hashes: Collection[bytes]) -> str:
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()
