"""One sound clip, from a file, bytes or an array, to checked mono samples."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from .errors import AdaptError

# A path, or a dict as `datasets` stores sound: `bytes` or `path`, or else `array` with `sampling_rate`.
Clip = str | dict[str, Any]

MAX_SECONDS = 600
READABLE_SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf"})
# Sound that soundfile cannot decode. It counts as a clip so that it is refused, not skipped as a stray file.
UNREADABLE_SUFFIXES = frozenset({".m4a", ".aac", ".wma", ".amr", ".webm", ".mp4", ".3gp"})

_BLOCK_FRAMES = 1 << 16
_SHORT_DATA_CHUNK = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
# Programs that write to a pipe cannot know the size, and put a number near 2**31 or 2**32 in the header.
_UNKNOWN_SIZE = 0x7F000000


class _Fault(Exception):
    """What is wrong with a clip, worded to follow its name."""


def clip_name(clip: Clip) -> str | None:
    """The clip's file name or path, if it has one."""
    return clip if isinstance(clip, str) else clip.get("path")


def clip_fault(clip: Clip) -> str | None:
    """Why the clip cannot be used, or None. Decodes all of it, as damage can lie anywhere."""
    try:
        _decode(clip)
    except _Fault as fault:
        return str(fault)
    return None


def load_clip(clip: Clip, sampling_rate: int) -> np.ndarray:
    """The clip as one channel of float32 samples at that rate."""
    try:
        samples, rate = _decode(clip)
    except _Fault as fault:
        raise AdaptError(f"{clip_name(clip) or 'A clip'} {fault}.") from None
    if rate != sampling_rate:
        samples = soxr.resample(samples, rate, sampling_rate)
    # A few samples at a high rate can shrink to none.
    return samples if len(samples) else np.zeros(1, dtype=np.float32)


def _decode(clip: Clip) -> tuple[np.ndarray, int]:
    if isinstance(clip, str):
        samples, rate = _read_path(Path(clip))
    elif clip.get("array") is not None:
        samples, rate = _read_array(clip["array"], clip.get("sampling_rate"))
    elif clip.get("bytes") is not None:
        samples, rate = _read_file(io.BytesIO(clip["bytes"]))
    elif clip.get("path"):
        samples, rate = _read_path(Path(clip["path"]))
    else:
        raise _Fault("has no clip")
    if not len(samples):
        raise _Fault("is empty")
    if not np.isfinite(samples).all():
        raise _Fault("has samples that are not finite numbers")
    return samples, rate


def _read_path(path: Path) -> tuple[np.ndarray, int]:
    try:
        if not path.stat().st_size:
            raise _Fault("is empty")
        if path.suffix.lower() in UNREADABLE_SUFFIXES:
            raise _Fault(f"is {path.suffix} sound, which must first be converted to WAV, FLAC, MP3 or OGG")
        with path.open("rb") as file:
            return _read_file(file)
    except FileNotFoundError:
        raise _Fault("does not exist") from None
    except OSError as error:
        raise _Fault(f"cannot be opened ({error.strerror})") from None


def _read_file(file: io.BufferedIOBase) -> tuple[np.ndarray, int]:
    try:
        with soundfile.SoundFile(file) as sound:
            _check_duration(sound.frames, sound.samplerate)
            blocks = [np.zeros(0, dtype=np.float32)]
            while len(block := sound.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                blocks.append(block.mean(axis=1))
            samples = np.concatenate(blocks)
            if _is_cut_off(sound, len(samples)):
                raise _Fault("is damaged: the file ends before its sound does")
            return samples, sound.samplerate
    except soundfile.LibsndfileError:
        raise _Fault("is damaged, or is not WAV, FLAC, MP3 or OGG sound") from None


def _is_cut_off(sound: soundfile.SoundFile, decoded: int) -> bool:
    """libsndfile reads what is left of such a file, and says so only in its log."""
    log = sound.extra_info
    if sound.format == "MP3":
        # Without a header, a file passes for constant bitrate, and its length is a guess.
        return decoded < 0.98 * sound.frames and ": constant" not in log
    if sound.format == "OGG":
        # Either one alone occurs in whole files.
        return "lacks an end-of-stream bit" in log and "Junk after the last page" in log
    sizes = _SHORT_DATA_CHUNK.search(log)
    return sizes is not None and int(sizes[2]) + 8 < int(sizes[1]) < _UNKNOWN_SIZE


def _read_array(array: Any, rate: Any) -> tuple[np.ndarray, int]:
    if not isinstance(rate, int | float | np.number) or not rate >= 1:
        raise _Fault("is an array with no `sampling_rate`")
    try:
        samples = np.asarray(array, dtype=np.float32)
    except (TypeError, ValueError):
        raise _Fault("is not an array of numbers") from None
    if samples.ndim not in (1, 2):
        raise _Fault(f"is an array of shape {samples.shape}, not one row of samples for each channel")
    if samples.ndim == 2:
        # `datasets` puts channels first and soundfile puts them last.
        samples = samples.mean(axis=int(np.argmin(samples.shape))) if samples.size else samples.ravel()
    _check_duration(len(samples), int(rate))
    return samples, int(rate)


def _check_duration(frames: int, rate: int) -> None:
    if frames > MAX_SECONDS * rate:
        raise _Fault(f"lasts {frames / rate:,.1f} seconds, and the limit is {MAX_SECONDS}: cut it into shorter clips")
