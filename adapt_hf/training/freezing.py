"""Keeps an encoder's lower layers fixed, which spares their backward pass."""

from typing import Any

from torch import nn

from ..errors import AdaptError


def layer_stack(model: nn.Module) -> nn.ModuleList | None:
    """The model's layers, if they are distinct and form one stack."""
    named = (module for name, module in model.named_modules() if name.rpartition(".")[2] in ("layer", "layers"))
    stacks = [module for module in named if isinstance(module, nn.ModuleList)]
    return stacks[0] if len(stacks) == 1 and len(set(stacks[0])) == len(stacks[0]) else None


def freeze_layers(model: Any, count: int) -> None:
    """That many layers, and all of the encoder that is not a layer. A stock head's pooler still trains."""
    layers = layer_stack(model)
    if layers is None or count > len(layers):
        most = f" or a number of layers from 0 to {len(layers)}" if layers else ", as this encoder's layers are shared"
        raise AdaptError(f"freeze is {count}; choose none, embeddings, encoder{most}.")
    for name, parameter in model.base_model.named_parameters():
        parameter.requires_grad_(name.startswith("pooler."))
    layers[count:].requires_grad_(True)
