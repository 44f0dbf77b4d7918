"""Runs an encoder's layers with short rows laid end to end. On a CPU, padding costs as much as text does."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

# The encoders whose layers know a token's place only from its embedding or from its distance to another token, and
# the name of the module that holds those layers. Any other encoder runs padded.
STACKS = {
    **dict.fromkeys(("bert", "camembert", "electra", "mpnet", "roberta", "xlm-roberta"), "encoder"),
    "deberta-v2": "encoder",
    "distilbert": "transformer",
}


def places_for(lengths: list[int], width: int) -> tuple[list[int], int]:
    """Where each row starts in the flattened lines of this width, and how many lines that takes. Longest first."""
    starts = [0] * len(lengths)
    filled: list[int] = []
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        line = next((line for line, used in enumerate(filled) if used + lengths[row] <= width), len(filled))
        if line == len(filled):
            filled.append(0)
        starts[row] = line * width + filled[line]
        filled[line] += lengths[row]
    return starts, len(filled)


class Packing:
    """Moves a batch's tokens into fewer lines and back. A token attends to its own row alone, as before."""

    def __init__(self, mask: Tensor) -> None:
        self.real, self.width = mask.bool(), mask.shape[1]
        starts, self.lines = places_for(self.real.sum(1).tolist(), self.width)
        self.slots = (torch.tensor(starts)[:, None] + self.real.cumsum(1) - 1)[self.real]

    def pack(self, values: Tensor) -> Tensor:
        lines = values.new_zeros(self.lines * self.width, *values.shape[2:])
        return lines.index_copy(0, self.slots, values[self.real]).unflatten(0, (self.lines, self.width))

    def unpack(self, lines: Tensor) -> Tensor:
        rows = lines.new_zeros(*self.real.shape, lines.shape[-1])
        return rows.index_put((self.real,), lines.flatten(0, 1)[self.slots])

    def before(self, stack: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        states = args[0] if args else kwargs.pop("hidden_states")
        owners = self.pack(torch.arange(1, len(self.real) + 1)[:, None].expand_as(self.real))
        apart = owners[:, None, :, None] != owners[:, None, None, :]
        if args[1:]:  # DeBERTa's mask comes by position, and marks what may be attended to
            return (self.pack(states), ~apart[:, 0]), kwargs
        return (self.pack(states),), {**kwargs, "attention_mask": apart.to(states) * torch.finfo(states.dtype).min}

    def after(self, stack: nn.Module, args: tuple[Any, ...], output: Any) -> None:
        output["last_hidden_state"] = self.unpack(output["last_hidden_state"])
        if output.get("hidden_states"):  # DeBERTa takes its result from these
            output["hidden_states"] = (output["last_hidden_state"],)


def is_packable(encoder: Any, mask: Tensor) -> bool:
    config = encoder.config
    plain = not (config.output_hidden_states or config.output_attentions or getattr(config, "is_decoder", False))
    plain &= not getattr(config, "conv_kernel_size", 0)  # DeBERTa-v2's convolution would read across rows
    known = config.model_type in STACKS and config._attn_implementation in ("sdpa", "eager")
    # A GPU is not slowed by padding. A mask with gaps would bring the tokens around a gap closer.
    return plain and known and mask.is_cpu and mask.ndim == 2 and bool((mask.int().diff() <= 0).all())


@contextmanager
def without_padding(encoder: Any) -> Iterator[list[Packing]]:
    """Within this, each pass through the encoder gives the same states for its real tokens, faster.

    The list that it yields holds the latest pass's packing, if that pass has one.
    """
    hooks, latest = ExitStack(), list[Packing]()

    def plan(module: nn.Module, args: tuple[Any, ...], inputs: dict[str, Any]) -> None:
        hooks.close()
        latest.clear()
        if (mask := inputs.get("attention_mask")) is not None and is_packable(encoder, mask):
            packing, stack = Packing(mask), encoder.get_submodule(STACKS[encoder.config.model_type])
            latest.append(packing)
            hooks.enter_context(stack.register_forward_pre_hook(packing.before, with_kwargs=True))
            hooks.enter_context(stack.register_forward_hook(packing.after))

    with hooks, encoder.register_forward_pre_hook(plan, with_kwargs=True):
        yield latest
