"""Each kind of `--teacher` behind one interface, and which of them have passed their exam."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ...console import notice
from ...data.cells import counted
from ...data.examples import Examples
from ...data.sampling import sample_rows
from ...data.spelling import label_key
from ...errors import AdaptError
from ...runtime.answers import Prediction
from ...scoring.judging import Headline
from ...scoring.own_rows import OwnRows
from .asking import open_language_model
from .chat import ChatTeacher
from .exam import EXAM_ROWS, Answers, Grade, grade
from .prompt import TASKS, Prompt

T = TypeVar("T")


class Examined(NamedTuple):
    """A teacher after its exam.

    Attributes:
        answer: Takes rows, and our own model's predictions for them if there is one.
        grade: `None` if it could not be examined.
    """

    name: str
    answer: Callable[[Examples, Sequence[Prediction] | None], Answers]
    grade: Grade | None


def in_main_process(work: Callable[..., T]) -> Callable[..., T]:
    """Under a launcher, one process does the work and all get its result. A server is then paid once."""
    from accelerate import PartialState
    from accelerate.utils import broadcast_object_list

    return lambda *given: broadcast_object_list([work(*given) if PartialState().is_main_process else None])[0]


def check_task(teacher: str, task: str) -> None:
    if task not in TASKS:
        raise AdaptError(
            f"{teacher} is a language model, which teaches classes, labels and entities in texts, and the task is "
            f"{task}. Give --teacher a trained model or an encoder."
        )


def language_teacher(
    teacher: str,
    teacher_model: str | None,
    prompt: Prompt,
    labelled: Examples | None,
    headline: Headline,
    scored: frozenset[str] = frozenset(),
    bf16: bool = False,
    encoder: Any = None,
) -> Examined:
    """`scored` are the `row_keys` of labelled rows that no answer may have had as examples.

    `bf16` and `encoder` are for a `Seq2SeqTeacher`.
    """
    from .seq2seq import Seq2SeqTeacher, scores_classes

    model = open_language_model(teacher, teacher_model)
    asked: Any = ChatTeacher(model, prompt, labelled, scored)
    if fitted := scores_classes(model, prompt):
        asked = Seq2SeqTeacher(model, prompt, labelled, bf16, encoder)
    if not labelled:
        return Examined(model.name, in_main_process(asked.answer), None)
    rows = sample_rows(labelled, EXAM_ROWS, 0)
    graded = grade(rows, in_main_process(asked.exam_answers)(rows), list(prompt.classes), headline, fitted)
    return Examined(model.name, in_main_process(asked.answer), graded)


def model_teacher(
    name: str, model: Any, labels: list[str], labelled: Examples | None, renames: Mapping[str, str]
) -> Examined:
    """A trained model, which may spell the `labels` otherwise and have more. It is not examined on rows that it saw."""
    from accelerate import PartialState

    from ..predicting.distributed import SharedPredictor

    # A dropped class stays apart, so that its rows get no answer rather than the next best class.
    model = model.with_renames({old: new or f"dropped {old}" for old, new in renames.items()})

    def answer(rows: Examples, own: object = None) -> Answers:
        spelled = {label_key(one): one for one in labels}
        return [respelled(one, spelled) for one in SharedPredictor(model, PartialState()).answer(rows)]

    if not labelled or OwnRows(name, getattr(model.record, "traces", [])).found_in(labelled):
        return Examined(name, answer, None)
    rows = sample_rows(labelled, EXAM_ROWS, 0)
    return Examined(name, answer, grade(rows, answer(rows), labels, model.task.headline))


def respelled(answer: Prediction, spelled: dict[str, str]) -> Prediction | None:
    """`spelled` has the student's labels by their keys. Any other is dropped, and as a row's one class is no answer."""
    if "value" in answer:
        return answer
    if "entities" in answer:
        found = [one | {"label": spelled.get(label_key(one["label"]))} for one in answer["entities"]]
        return {"entities": [one for one in found if one["label"]]}
    scores = dict.fromkeys(spelled.values(), 0.0)
    scores |= {spelled[key]: score for name, score in answer["scores"].items() if (key := label_key(name)) in spelled}
    if "labels" in answer:
        return {
            "labels": [spelled[key] for key in map(label_key, answer["labels"]) if key in spelled],
            "scores": scores,
        }
    label = spelled.get(label_key(answer["label"]))
    return {"label": label, "score": answer["score"], "scores": scores} if label else None


def passing(teachers: Sequence[Examined], headline: Headline, own: dict[str, Any], weighed: bool) -> list[Examined]:
    """Says how each did, and returns those that are of use.

    Args:
        own: The `estimate` of our own model, if it has one.
        weighed: Whether answers will be weighed against our own model's. If not, a teacher must be the better one.
    """
    shown = "{:.3g}".format if headline.is_error else "{:.0%}".format
    if own and teachers:
        notice(
            f"Exam of our own model: {headline.title} {shown(own['value'])} on {counted(own['rows'], 'held-out row')}, "
            f"after training on {own['trained_on']:,} others."
        )
    lowest = (own["interval"][0] if weighed else own["value"]) if own else -1
    passed = []
    for teacher in teachers:
        if (graded := teacher.grade) is None:
            notice(f"{teacher.name} is unchecked: there are no labelled rows that it can be examined on.")
            passed.append(teacher)
            continue
        fault = "is no better than chance" if not graded.beats_chance else None
        # Where answers are weighed, a teacher gets the benefit of a standard error.
        if not fault and graded.score + weighed * 0.5 / math.sqrt(graded.rows) < lowest:
            fault = "is worse than our own model"
        silent = f", with no proper answer for {graded.unanswered:,}" if graded.unanswered else ""
        verdict = f"It {fault}, so it is dropped and sees no unlabelled row." if fault else "It passes."
        notice(
            f"Exam of {teacher.name}: {headline.title} {shown(graded.score)} on {counted(graded.rows, 'labelled row')}"
            f"{silent}. {verdict}"
        )
        passed += [] if fault else [teacher]
    return passed
