"""Registers our models with the Auto classes once transformers loads."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_waiting: list[Callable[[], None]] = []


def register_models() -> None:
    def push_to_hub(model: Any, repo_id: str, **options: Any) -> Any:
        """Push the model with its code, its card and its processor. The options are transformers'."""
        from .storage.pushing import own_processor, push_with

        return push_with(model, own_processor(model), None, repo_id, **options)

    # Set from here, because the models' own files ship inside checkpoints and cannot import it.
    import_module(".models.modeling_base", __package__).HeadedModel.push_to_hub = push_to_hub


class Hooks:
    """Registering needs torch, which takes seconds to import. So it waits for transformers, its only user."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "transformers":
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if not isinstance(finder, Hooks))
        spec: Any = next(filter(None, others))
        load = spec.loader.exec_module

        def load_and_register(module: ModuleType) -> None:
            load(module)
            for work in _waiting:
                work()

        spec.loader.exec_module = load_and_register
        return spec


def when_transformers_loads(work: Callable[[], None]) -> None:
    work() if "transformers" in sys.modules else _waiting.append(work)


def install_hooks() -> None:
    sys.meta_path.insert(0, Hooks())
    when_transformers_loads(register_models)
