"""What each method and `auto` mean for each task, and the plan that follows from them. Nothing here reads a file."""

from . import pair, speech, tagging, text
from .base import Brief, Recipe

RECIPES = {
    "text": text.one_class,
    "pair": pair.recipe,
    "multilabel": text.several_labels,
    "regression": text.plain,
    "tagging": tagging.recipe,
    "speech": speech.recipe,
}


def recipe_for(task: str, brief: Brief) -> Recipe:
    return RECIPES[brief.rows.kind if task == "text" else task](brief)
