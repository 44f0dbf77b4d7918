"""Reach into an encoder between its layers. Depth k is the output of layer k, and depth 0 the first layer's input."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...errors import AdaptError
from ..freezing import layer_stack

# Of 12 layers. Lower down, where CIAug's paper also mixes, two unrelated sentences are blended word by word.
_DEPTHS = (10, 12)


class Site(NamedTuple):
    """A module's first output, or with `before` its first input."""

    module: nn.Module
    before: bool = False


class _Reached(Exception):
    """Ends a forward pass early, carrying the state that it was run for."""


def find_layers(model: nn.Module) -> nn.ModuleList:
    """The model's one stack of distinct layers."""
    if (layers := layer_stack(model)) is None:
        config: Any = model.config
        raise AdaptError(
            f"Hidden states cannot be mixed in {getattr(config, 'encoder_config', config).model_type}: it has shared "
            "layers, as ALBERT does, or more than one stack of them. Use a BERT-like encoder, or a span mixup (ssmix)."
        )
    return layers


def default_depths(lowest: int, highest: int) -> list[int]:
    """The set of layers to mix at, scaled to the layers between two depths."""
    count = highest - lowest
    return sorted({lowest + min(max(round(depth * count / 12), 1), count) for depth in _DEPTHS})


@torch.no_grad()
def first_to_run(layers: nn.ModuleList, run: Callable[[], object]) -> int:
    """The index of the first layer that `run` calls. It is not 0 where the lower layers' output is cached."""
    called: list[int] = []
    with ExitStack() as stack:
        for index, layer in enumerate(layers):
            stack.enter_context(layer.register_forward_pre_hook(lambda *_, index=index: called.append(index)))
        run()
    return min(called, default=len(layers))


@contextmanager
def editing(site: Site, edit: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """Pass the state at `site` through `edit`, which must happen exactly once."""
    calls = 0

    def replaced(value: Any) -> Any:
        nonlocal calls
        calls += 1
        return (edit(value[0]), *value[1:]) if isinstance(value, tuple) else edit(value)

    if site.before:
        hook = site.module.register_forward_pre_hook(lambda module, inputs: replaced(inputs))
    else:
        hook = site.module.register_forward_hook(lambda module, inputs, output: replaced(output), prepend=True)
    # Some versions of transformers run a checkpointed layer's hooks again in the backward pass, when ours is gone.
    with hook, _switched_off([site.module], "gradient_checkpointing"):
        yield
    if calls != 1:
        raise AdaptError(
            f"The model ran its {type(site.module).__name__} {calls} times in one pass, so its hidden states cannot be "
            "mixed there. Use a BERT-like or wav2vec2-like encoder."
        )


def state_at(site: Site, run: Callable[[], object]) -> Tensor:
    """The state at `site`, with its graph. The layers above it are not run."""

    def stop(state: Tensor) -> Tensor:
        raise _Reached(state)

    try:
        with editing(site, stop):
            run()
    except _Reached as reached:
        return reached.args[0]
    raise AssertionError("editing refuses a pass that never reaches the site")


@contextmanager
def without_layerdrop(model: nn.Module) -> Iterator[None]:
    """A dropped layer could be the mixing layer, which would leave a mixed label on an unmixed row."""
    with _switched_off(layerdrop_owners(model), "layerdrop"):
        yield


def layerdrop_owners(model: nn.Module) -> list[Any]:
    """The modules and configs that ask for layers to be dropped at random."""
    owners = (owner for module in model.modules() for owner in (module, vars(module).get("config")))
    return [owner for owner in owners if owner is not None and vars(owner).get("layerdrop")]


@contextmanager
def _switched_off(owners: list[Any], name: str) -> Iterator[None]:
    saved = [(owner, value) for owner in owners if (value := getattr(owner, name, None))]
    for owner, value in saved:
        setattr(owner, name, type(value)(0))
    try:
        yield
    finally:
        for owner, value in saved:
            setattr(owner, name, value)
