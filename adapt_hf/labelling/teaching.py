"""A round with `--teacher`: its answers are the guesses, and rows on which it disagrees with ours come first."""

from typing import Any

from ..data.cells import quoted
from ..data.examples import Examples
from ..data.outputs.sheet import spans_of
from ..data.renaming import Renames
from ..data.spelling import label_key
from ..errors import AdaptError, listed
from ..runs.fitting.teacher import Teacher
from ..runs.predicting.predictor import load
from ..runs.teaching.asking import is_language_model
from ..runs.teaching.local import public_name
from ..runs.teaching.prompt import Prompt
from ..runs.teaching.teachers import Examined, check_task, language_teacher, model_teacher, passing
from ..runtime.answers import Prediction
from ..scoring.judging import tags_of
from ..tasks import TASKS
from .material import Material
from .picking import Picks, labelled_rows, pick

# The teacher is asked about so many of our picks for each row that is offered.
ASKED_FOR_EACH = 3


def pick_with_teachers(
    material: Material,
    count: int,
    model: str | None,
    seed: int,
    teachers: tuple[str, ...],
    teacher_model: str | None,
    instructions: str | None,
) -> Picks:
    picks = pick(material, min(len(material.pool), ASKED_FOR_EACH * count), model, seed)
    material, task = picks.material, TASKS[picks.material.task]
    labels, labelled = list(material.names), labelled_rows(material, seed)
    if not labels and material.task != "regression":
        raise AdaptError("A teacher needs the classes to choose from. List them with --labels, or give --labelled.")
    if instructions and not any(map(is_language_model, teachers)):
        raise AdaptError("--instructions is for a language model. Give one with --teacher, or leave it out.")
    if labelled:
        labelled = task.conform(labelled, task.outputs(labelled))
    prompt = Prompt(material.task, material.names, instructions)
    examined = [examined_one(name, teacher_model, prompt, labelled or None, material.renames) for name in teachers]
    if not (passed := passing(examined, task.headline, {}, weighed=False)):
        return pick(material, count, model, seed)

    rows = material.pool.select(picks.chosen)
    answers = Teacher(labels, task.headline, None, passed).answer(rows)
    guesses, scores, disagrees = list(picks.guesses), list(picks.scores or [None] * len(rows)), [False] * len(rows)
    for index, answer in enumerate(answers):
        if answer:
            ours, guesses[index], scores[index] = guesses[index], guess_of(rows, index, answer), answer.get("score")
            disagrees[index] = ours is not None and comparable(ours) != comparable(guesses[index])
    kept = sorted(range(len(rows)), key=lambda index: not disagrees[index])[:count]
    return Picks([picks.chosen[n] for n in kept], [guesses[n] for n in kept], [scores[n] for n in kept], material)


def examined_one(
    name: str, teacher_model: str | None, prompt: Prompt, labelled: Examples | None, renames: Renames
) -> Examined:
    task, labels = TASKS[prompt.task], list(prompt.classes)
    if is_language_model(name):
        check_task("The teacher", prompt.task)
        return language_teacher(name, teacher_model, prompt, labelled, task.headline)
    if (model := load(name)).task.reader is not task.reader:
        raise AdaptError(f"The teacher {name} was trained for the task {model.task.reader.name}, not {prompt.task}.")
    theirs = set(map(label_key, model.renames(renames).classes))
    if lacking := [quoted(label) for label in labels if label_key(label) not in theirs]:
        raise AdaptError(f"The teacher {name} lacks {listed(lacking)}. Give a model with the same labels.")
    return model_teacher(public_name(name), model, labels, labelled, renames)


def guess_of(rows: Examples, index: int, answer: Prediction) -> Any:
    if "entities" in answer:
        return spans_of(rows, index, tags_of(rows.rows[index], answer["entities"]))
    return float(f"{answer['value']:.4g}") if "value" in answer else answer.get("labels", answer.get("label"))


def comparable(guess: Any) -> object:
    if not isinstance(guess, list):
        return label_key(guess)
    return {(one["start"], one["end"], one["label"]) if isinstance(one, dict) else label_key(one) for one in guess}
