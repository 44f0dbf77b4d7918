"""Whether rows are those that a model was trained on.

A model is published, so its record holds nothing from which a row could be read or confirmed. It has one digest of all
the inputs together, and a few bits that their hashes voted on. Any other row agrees with its bit half of the time, and
a training row more often: one row proves nothing, but twenty do.
"""

import hashlib
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import bdtrc

from ..data.cells import counted
from ..data.examples import Examples
from ..data.identity import input_keys

Trace = dict[str, Any]
BITS_A_ROW, MOST_BITS = 4, 16_384
# Only the first rows are looked at. Other rows set off a warning this rarely.
MOST_ROWS, FALSE_ALARMS = 100_000, 1e-4


def trace_of(rows: Examples) -> Trace:
    hashes = set(_hashes(rows))
    size = min(8 * -(-BITS_A_ROW * len(hashes) // 8), MOST_BITS)
    places, votes = _votes(hashes, size)
    digest = _digest(hashes)
    ties = np.frombuffer(hashlib.shake_256(bytes.fromhex(digest)).digest(size), np.uint8) % 2 - 0.5
    bits = np.bincount(places, 2 * votes - 1, size) + ties > 0
    agreeing = round(float((bits[places] == votes).mean()), 2)
    return {"rows": len(hashes), "digest": digest, "bits": np.packbits(bits).tobytes().hex(), "agreeing": agreeing}


class OwnRows:
    """Rows are known whatever their order, format, case, spacing and labels."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self.traces, self.seen, self.source = traces, set[bytes](), ""

    def watch(self, part: Examples) -> Examples:
        self.source = part.source
        if self.traces and len(self.seen) < MOST_ROWS:
            self.seen.update(islice(_hashes(part), MOST_ROWS - len(self.seen)))
        return part

    def found(self) -> str | None:
        """How many training rows there are among those watched, in words, if that is sure to be any."""
        if any(trace["digest"] == _digest(self.seen) for trace in self.traces):
            return "the very rows"
        count = min(sum(map(self._likely_count, self.traces)), len(self.seen))
        return f"about {counted(round(count), 'row')}" if count else None

    def warning(self) -> str | None:
        return (found := self.found()) and (
            f"{self.source} holds {found} that the model was trained on, so the scores flatter it. "
            "Score on other rows, or let adapt-hf review estimate the scores from the training rows."
        )

    def _likely_count(self, trace: Trace) -> float:
        bits = np.unpackbits(np.frombuffer(bytes.fromhex(trace["bits"]), np.uint8))
        places, votes = _votes(self.seen, len(bits))
        agreeing = int((bits[places] == votes).sum())
        if bdtrc(agreeing - 1, len(votes), 0.5) >= FALSE_ALARMS:
            return 0
        return min((agreeing - len(votes) / 2) / max(trace["agreeing"] - 0.5, 0.01), trace["rows"])


def _hashes(examples: Examples) -> list[bytes]:
    return [hashlib.sha256(ascii(key).encode()).digest()[:8] for key in input_keys(examples)]


def _votes(hashes: Collection[bytes], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bit, and the value that it votes for."""
    numbers = np.frombuffer(b"".join(hashes), "<u8")
    return (numbers // 2 % size).astype(int), (numbers % 2).astype(int)


def _digest(hashes: set[bytes]) -> str:
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()
