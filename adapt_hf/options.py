"""Each option of a run, declared once with its default, help and check. Flags, keywords and the reference follow."""

import inspect
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from .errors import AdaptError

F = TypeVar("F", bound=Callable[..., Any])


class Check(NamedTuple):
    wanted: str
    holds: Callable[[Any], object]


def at_least(lowest: int) -> Check:
    return Check(f"{lowest} or more", lambda value: lowest <= value < math.inf)


def one_of(*choices: str) -> Check:
    return Check(f"{', '.join(choices[:-1])} or {choices[-1]}", choices.__contains__)


TEACHER_KEY = "ADAPT_HF_TEACHER_KEY"
# `TINY` is a model of another kind, and the others are encoders by size.
TINY, PRESETS = "tiny", ("fast", "balanced", "best")
POOLING = one_of("mean", "cls", "lasttoken", "max", "weightedmean", "aligned")
SHARE = Check("a share between 0 and 1, such as 0.2", lambda share: 0 < share < 1)
SEED = Check(f"a whole number from 0 to {2**32 - 1}", lambda seed: 0 <= seed < 2**32)
PART = Check(
    "none, embeddings, encoder or a number", lambda part: re.fullmatch(r"none|embeddings|encoder|\d+", str(part))
)


def option(default: Any, help: str, metavar: str | None = None, check: Check | None = None, **more: Any) -> Any:
    """A field of `Options` or, without a `check`, of a trainer's arguments."""
    metadata = {"help": help, "metavar": metavar, "check": check, **more}
    return field(default=default, metadata={key: value for key, value in metadata.items() if value})


@dataclass(frozen=True)
class Options:
    """A group of options. `None` stands for one that was not given."""

    def __post_init__(self) -> None:
        for one in fields(self):
            value, check = getattr(self, one.name), one.metadata.get("check")
            if value is not None and check and not check.holds(value):
                raise AdaptError(f"{one.name} is {value!r}; give {check.wanted}.")

    @classmethod
    def take(cls, given: dict[str, Any]) -> Self:
        """Remove this group's options from `given`, and check them."""
        own = {one.name: given.pop(one.name, None) for one in fields(cls)}
        for name, other in ((one.name, one.metadata["also"]) for one in fields(cls) if "also" in one.metadata):
            if (value := given.pop(other, None)) is not None:
                if own[name] is not None:
                    raise AdaptError(f"{name} and {other} are one option. Give it once.")
                own[name] = value
        return cls(**{name: value for name, value in own.items() if value is not None})

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class RunOptions(Options):
    """What to train, and on which rows"""

    eval: Any = option(None, "rows to score on (default: a validation split in the data)", "DATA")
    holdout: float | None = option(None, "score on this share of the data, and train on the rest", "SHARE", SHARE)
    allow_seen: bool = option(False, "also score rows that the model was trained on, which flatter it")
    shots: int | None = option(None, "keep K rows a class, drawn by the seed", "K", at_least(1))
    preset: str | None = option(None, "tiny, fast, balanced (the default) or best", "NAME", one_of(TINY, *PRESETS))
    model: str | Path | None = option(None, "an encoder in place of the preset's, or a model to go on from", "NAME")
    layers: int | None = option(None, "keep only the encoder's first N layers", "N", at_least(1))
    prompt: str | None = option(None, "what goes before each text (default: the encoder's own)", "TEXT")
    method: str = option("auto", "auto, a head, a mixup, or head+mixup", "NAME")
    seed: int = option(42, "for sampling and training", "N", SEED)
    max_length: int | None = option(None, "the tokens kept of a row (default: all it can read)", "N", at_least(8))
    freeze: str | None = option(None, "none, embeddings, encoder or a number of layers", "PART", PART)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eval is not None and self.holdout is not None:
            raise AdaptError("Give --eval or --holdout, not both: each says which rows to score on.")


def is_url(teacher: object) -> bool:
    """Also one that lacks its scheme, so that it is never looked up as a model."""
    return bool(re.match(r".*://|[\w.-]{2,}:(\d|[^/\\]*@)", str(teacher)))


def checked_teachers(given: Any, teacher_model: str | None = None) -> tuple[str, ...]:
    """One teacher or several, as a tuple. No message repeats a URL, which may hold a secret."""
    teachers = tuple(dict.fromkeys(map(str, given if isinstance(given, list | tuple) else filter(None, [given]))))
    urls = list(filter(is_url, teachers))
    if any(re.search("[@?#]", url) for url in urls):
        raise AdaptError(f"A teacher's URL may hold no user, password or query. Put the key in {TEACHER_KEY}.")
    found = [re.fullmatch(r"(https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?)(/[!-~]*)?", url, re.I) for url in urls]
    if not all(found):
        raise AdaptError("A teacher's URL is the base of an OpenAI-compatible API, such as http://127.0.0.1:8080/v1.")
    if len({one[1].lower() for one in found if one}) > 1 and os.environ.get(TEACHER_KEY):
        raise AdaptError(f"{TEACHER_KEY} is the key of one server, and the teachers are on several. Give one of them.")
    if teacher_model and not urls:
        raise AdaptError("--teacher-model names a server's model. Give the server's URL with --teacher.")
    return teachers


@dataclass(frozen=True)
class PoolOptions(Options):
    """What else to learn from"""

    unlabelled: Any = option(None, "rows without labels, which may be in the same file", "DATA", also="unlabeled")
    pool_rows: int | None = option(None, "the most unlabelled rows to use (default 2,000 or more)", "N", at_least(1))
    teacher: Any = option(None, "a model or a server's URL, to label those rows; may be repeated", "MODEL", many=True)
    teacher_model: str | None = option(None, "the model to ask at that URL (default: its only one)", "NAME")
    instructions: str | None = option(None, "what a language model should know to label the rows", "TEXT")
    labels: Any = option(None, "the classes as A,B,C, or a file with a description of each", "LIST")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "teacher", checked_teachers(self.teacher, self.teacher_model))
        if self.unlabelled is None and (self.teacher or self.instructions or self.pool_rows):
            raise AdaptError(
                "--teacher, --instructions and --pool-rows are for unlabelled rows. Give some with --unlabelled DATA."
            )


@dataclass(frozen=True)
class DataOptions(Options):
    """What the data leaves open"""

    task: str | None = option(None, "text, pair, multilabel, regression, tagging or speech", "NAME")
    text_column: str | None = option(None, "the column of texts, tokens or clips; a,b joins two texts", "NAME")
    pair_column: str | None = option(None, "the column of second sentences", "NAME")
    label_column: str | None = option(None, "the column of labels or tags", "NAME")
    rename_labels: Any = option(None, "rename, merge and drop classes: old=new,other=new,unwanted=", "LIST")
    group_column: str | None = option(None, "what to hold out whole (default: the speakers of clips)", "NAME")
    encoding: str | None = option(None, "of a text file that is not UTF-8, such as cp1252", "NAME")
    no_header: bool = option(False, "the first row is data; columns are numbered from 0")
    blank_labels: str | None = option(
        None, "multi-label rows with no mark: skip them, or none of the labels applies", "HOW", one_of("skip", "none")
    )

    def __post_init__(self) -> None:
        for name in ("text_column", "pair_column", "label_column"):
            if isinstance(names := getattr(self, name), list | tuple):
                object.__setattr__(self, name, ",".join(map(str, names)))
        super().__post_init__()


@dataclass(frozen=True)
class GrowthOptions(Options):
    """Going on from a trained --model"""

    add_classes: bool = option(False, "add the rows' new classes to --model, and leave its own as they are")


@dataclass(frozen=True)
class OutputOptions(Options):
    """The output folder and the Hub"""

    resume: bool = option(False, "go on from the latest checkpoint in the output folder")
    overwrite: bool = option(False, "replace a model or an unfinished run in the output folder")
    keep_checkpoints: bool = option(False, "leave the checkpoints when the run ends")
    language: str | list[str] | None = option(None, "the data's language for the card, such as de or tr,en", "CODE")
    private: bool = option(False, "with --push_to_hub, push to a private repository")


@dataclass(frozen=True)
class ExtraOptions(Options):
    """What auto adds for texts (other methods only when asked)"""

    calibrate: bool | None = option(None, "set the probabilities from a held-out run on half the rows")
    name_rows: bool | None = option(None, "also train on each label's name, as one more text")


@dataclass(frozen=True)
class HeadOptions(Options):
    """The head"""

    bottleneck_size: int | None = option(None, "the width of the head's code", "N", at_least(1))
    curvature: float | None = option(None, "the starting curvature, in place of the data's", "C", at_least(0))
    samples: int | None = option(None, "codes drawn for each training row", "N", at_least(0))
    pooling: str | None = option(None, f"{POOLING.wanted} (for pairs)", "NAME", POOLING)


RUN_GROUPS = (RunOptions, DataOptions, ExtraOptions, HeadOptions)


def with_keywords(*groups: type[Options], without: str = "") -> Callable[[F], F]:
    """Show these options in the signature and the docstring of a function that takes them as `**options`."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = [one for group in groups for one in fields(group) if one.name not in without.split()]
        *first, rest = signature.parameters.values()
        named = [inspect.Parameter(one.name, rest.KEYWORD_ONLY, default=one.default) for one in own]
        vars(function)["__signature__"] = signature.replace(parameters=[*first, *named, rest])
        lines = [f"    {one.name}: {one.metadata['help']}" for one in own]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "\nKeyword Args:", *lines])
        return function

    return decorate
