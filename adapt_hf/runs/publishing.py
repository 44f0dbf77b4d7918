"""Pushing a saved model: by the `push` command, and at the end of `fit`."""

import shlex
from pathlib import Path
from typing import Any

from ..errors import AdaptError, listed
from ..storage.hub import Repository
from ..storage.pushing import push_with
from .predictor import Predictor, load


def push_saved(model: str, repo: str, private: bool = False) -> str:
    """Push a model given by folder or Hub id, once it is known to load. Returns the commit's address."""
    loaded = load(model)
    commit = push_with(loaded.model, loaded.processor, Path(model).expanduser(), repo, private=private or None)
    return commit.commit_url


def hub_options(options: dict[str, Any], private: bool, saved: bool) -> dict[str, Any]:
    """`options` with the trainer set to leave the one push to `fit`. Refuses those that would have no effect."""
    given = [name for name, value in options.items() if name.startswith("hub_") and value not in (None, False)]
    if not options.get("push_to_hub"):
        if unused := ["private"] * private + given:
            raise AdaptError(f"Nothing is pushed without --push_to_hub. Add it, or leave out {listed(unused)}.")
        return options
    if not saved:
        raise AdaptError("push_to_hub needs an output folder, where the model is safe if the push fails.")
    if "hub_always_push" in given or options.get("hub_strategy") not in (None, "end"):
        raise AdaptError("The model is pushed once, when it is finished. Leave out hub_strategy and hub_always_push.")
    if private and options.get("hub_private_repo") is False:
        raise AdaptError("private and hub_private_repo contradict each other. Give one of them.")
    return {**options, "hub_strategy": "end", **({"hub_private_repo": True} if private else {})}


def push_run(run: Predictor, folder: Path, repository: Repository) -> str:
    """Push a run that has just been saved in `folder`. Returns the commit's address."""
    settings = {"private": repository.private, "token": repository.token, "revision": repository.revision}
    try:
        return run.model.push_to_hub(repository.id, **settings).commit_url
    except AdaptError as error:
        command = shlex.join(
            ["adapt-hf", "push", str(folder), repository.id, *["--private"] * bool(repository.private)]
        )
        again = "the same command with --resume" if repository.revision else command
        raise AdaptError(f"{error} The model is safe in {folder}. To push it, run {again}") from error
