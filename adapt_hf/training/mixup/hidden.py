"""One forward pass on a blend of two rows' hidden states.

A batch holds pairs: each row at an even index is followed by its partner. Padding is on one side, so the union of a
pair's two masks is the longer row's mask. The shorter row therefore runs only up to the mixing layer, and the longer
one runs through the whole model with the blend swapped in there, whatever form the model gives its masks.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import AdaptError
from ...models.losses import IGNORED
from ..features import backbone
from ..packing import without_padding
from .layers import Site, editing, state_at, without_layerdrop
from .targets import favour_present

Blend = Callable[[Tensor, Tensor, Tensor], Tensor]


def mobius_blend(own: Tensor, partner: Tensor, weights: Tensor) -> Tensor:
    """HypMix's (1 - w) ⊙ own ⊕ w ⊙ partner on the unit ball, with the states scaled to stay clear of its edge."""
    from ...geometry import mobius  # geoopt is slow to import, and no other mixup needs it

    size = torch.maximum(own.norm(dim=-1, keepdim=True), partner.norm(dim=-1, keepdim=True)).detach().clamp(min=1e-6)
    # r ⊙ exp0(u) is exp0(ru).
    parts = mobius.exp0((1 - weights) * own / size, 1.0), mobius.exp0(weights * partner / size, 1.0)
    return size * mobius.log0(mobius.add(*parts, 1.0), 1.0)


def fill_padding(states: Tensor, mask: Tensor) -> Tensor:
    """Put each row's mean state where it has no token, so that a blend has the same shares at every position."""
    kept = mask[..., None]
    return torch.where(kept, states, (states * kept).sum(1, keepdim=True) / kept.sum(1, keepdim=True).clamp(min=1))


def mixed_forward(
    model: nn.Module,
    wrapped: nn.Module,
    site: Site,
    inputs: Mapping[str, Any],
    weights: Tensor,
    tags: Tensor | None = None,
    blend: Blend = torch.lerp,
) -> Any:
    """The model's outputs, one row a pair, with `weights` of each partner blended in at `site`.

    `wrapped` is the model as the training loop calls it. With `tags`, a position where only one of the rows has a
    token, or a tag, keeps that row's state whole, as it keeps its tag.
    """
    pairs = torch.arange(len(weights), device=weights.device)
    mask = inputs.get("attention_mask")
    partner_is_longer = torch.zeros_like(pairs) if mask is None else (mask[1::2].sum(1) > mask[::2].sum(1)).long()
    longer, shorter = _take(inputs, 2 * pairs + partner_is_longer), _take(inputs, 2 * pairs + 1 - partner_is_longer)
    if mask is not None and (shorter["attention_mask"] > longer["attention_mask"]).any():
        raise AdaptError("Hidden states can only be mixed when all padding is on one side. Fix the attention masks.")

    def mix(state: Tensor) -> Tensor:
        long, short, shares = state.float(), shorter_hidden.float(), weights
        if state.dim() == 3:
            size = state.shape[1]
            short = fill_padding(F.pad(short, (0, 0, 0, size - short.shape[1])), _positions(model, shorter, state))
            shares = weights[:, None].expand(-1, size)
        if tags is not None:
            shares = favour_present(shares, tags[::2] != IGNORED, tags[1::2] != IGNORED)
            shares = shares if mask is None else favour_present(shares, mask[::2], mask[1::2])
        flip = partner_is_longer.bool().view(-1, *[1] * (state.dim() - 1))
        return blend(torch.where(flip, short, long), torch.where(flip, long, short), shares[..., None]).to(state.dtype)

    def mix_packed(state: Tensor) -> Tensor:
        return packing[0].pack(mix(packing[0].unpack(state))) if packing and state.dim() == 3 else mix(state)

    with without_layerdrop(model), without_padding(backbone(model)) as packing:
        # Not through `wrapped`: DDP expects every pass that it starts to finish.
        shorter_hidden = state_at(site, lambda: model(**_trimmed(shorter)))
        shorter_hidden = packing[0].unpack(shorter_hidden) if packing and shorter_hidden.dim() == 3 else shorter_hidden
        with editing(site, mix_packed):
            return wrapped(**longer)


def _take(inputs: Mapping[str, Any], rows: Tensor) -> dict[str, Any]:
    def has_rows(value: Any) -> bool:
        return torch.is_tensor(value) and value.shape[:1] == (2 * len(rows),)

    return {name: value[rows] if has_rows(value) else value for name, value in inputs.items()}


def _trimmed(inputs: dict[str, Any]) -> dict[str, Any]:
    """Tokens or frames without the columns at the end that hold only padding."""
    mask = inputs.get("attention_mask")
    if mask is None or not ("input_ids" in inputs or "inputs_embeds" in inputs):
        return inputs
    end = mask.shape[1] - int(mask.any(0).flip(0).int().argmax())

    def by_position(value: Any) -> bool:
        # A matrix of floats holds one vector a row, even where its width happens to match.
        fits = torch.is_tensor(value) and value.shape[:2] == mask.shape
        return fits and (value is mask or value.dim() == 3 or not value.is_floating_point())

    return {name: value[:, :end] if by_position(value) else value for name, value in inputs.items()}


def _positions(model: Any, inputs: dict[str, Any], state: Tensor) -> Tensor:
    """Which positions of the hidden state are real. A stock speech model's mask is over samples, not frames."""
    mask = inputs.get("attention_mask")
    if mask is None:
        return torch.ones(state.shape[:2], dtype=torch.bool, device=state.device)
    if mask.shape == state.shape[:2]:
        return mask.bool()
    return model.base_model._get_feature_vector_attention_mask(state.shape[1], mask)
