"""ADAPT's algorithm 1: run chosen parts of any module on the ball, under one trainable curvature.

A bare linear map is the same on the ball as off it, so curvature acts where vectors are combined: a bias is added by
Möbius addition, and average pooling takes the gyromidpoint.
"""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ..console import notice
from ..errors import AdaptError, listed
from ..models.ball import expmap0, logmap0
from . import mobius
from .curvature import MAX_CURVATURE, estimate_curvature

M = TypeVar("M", bound=nn.Module)
Target = str | nn.Module | type[nn.Module]

MIN_CURVATURE = 1e-12
# The axis along which each kind of layer has its vectors.
_BIASED = {nn.Linear: -1, nn.Conv1d: -2, nn.Conv2d: -3, nn.Conv3d: -4}
_POOLING = {
    (nn.AvgPool1d, nn.AdaptiveAvgPool1d): -2,
    (nn.AvgPool2d, nn.AdaptiveAvgPool2d): -3,
    (nn.AvgPool3d, nn.AdaptiveAvgPool3d): -4,
}
_KINDS = "linear layers and convolutions that have a bias, and average pooling"


def adapt(module: M, targets: Target | Iterable[Target], curvature: float | None = None) -> M:
    """A copy of `module` whose `targets` work on a ball of curvature -c, with c as its parameter `curvature`.

    Args:
        module: Any torch module. It is left as it is.
        targets: Submodules, by name, pattern (`"encoder.*"`), class or themselves. A container stands for its layers.
        curvature: The starting c. By default it is estimated from the first batch that the copy is called on.
    """
    if curvature is not None and not 0 <= curvature <= MAX_CURVATURE:
        raise AdaptError(
            f"curvature is {curvature}; give c from 0 to {MAX_CURVATURE:g}, or leave it out to estimate it."
        )
    if hasattr(module, "curvature"):
        raise AdaptError(f"This {type(module).__name__} already has a curvature. Adapt all targets in one call.")
    axes = _find_layers(module, [targets] if isinstance(targets, str | nn.Module | type) else list(targets))
    adapted = copy.deepcopy(module)
    device = next((parameter.device for parameter in module.parameters()), None)
    adapted.curvature = nn.Parameter(torch.tensor(1.0 if curvature is None else float(curvature), device=device))
    adapted.register_buffer("curvature_started", torch.tensor(curvature is not None, device=device))
    adapted.register_buffer("curvature_scales", torch.zeros(len(axes), device=device))
    for index, (name, axis) in enumerate(axes.items()):
        adapted.get_submodule(name).register_forward_hook(_OnBall(adapted, index, axis))
    return adapted


def _find_layers(module: nn.Module, targets: list[Target]) -> dict[str, int]:
    """The name and vector axis of each layer to adapt, in the module's order."""
    named = dict(module.named_modules())
    # Attention reads its output layer's weights without calling it.
    uncalled = {one.out_proj for one in named.values() if isinstance(one, nn.MultiheadAttention)}
    axes = {name: axis for name, one in named.items() if one not in uncalled and (axis := _axis(one))}
    if not targets:
        raise AdaptError(f"There are no targets. Name some of these layers: {listed(axes, 10)}.")
    chosen: set[nn.Module] = set()
    for target in targets:
        inside = {part for name, one in named.items() if _matches(target, name, one) for part in one.modules()}
        if not any(named[name] in inside for name in axes):
            cause = "holds no layer that curvature would change" if inside else "matches no submodule"
            raise AdaptError(
                f"The target {target!r} {cause}. Choose among {_KINDS}: {listed(axes, 10) or 'it has none'}."
            )
        chosen |= inside
    flat = [name for name, one in named.items() if one in chosen and name not in axes and list(one.parameters(False))]
    if flat:
        notice(f"Within the targets, {listed(flat)} stay Euclidean: only {_KINDS} are adapted.")
    return {name: axis for name, axis in axes.items() if named[name] in chosen}


def _matches(target: Target, name: str, module: nn.Module) -> bool:
    if isinstance(target, str):
        return fnmatchcase(name, target)
    return isinstance(module, target) if isinstance(target, type) else module is target


def _axis(module: nn.Module) -> int | None:
    kinds: dict[Any, int] = {**_POOLING} if getattr(module, "bias", None) is None else {**_BIASED}
    return next((axis for kind, axis in kinds.items() if isinstance(module, kind)), None)


@dataclass(eq=False)
class _OnBall:
    """A layer's forward hook. As an object, unlike a closure, it follows its module through a deep copy."""

    owner: Any
    index: int
    axis: int

    def __call__(self, layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        pools = getattr(layer, "bias", None) is None
        vectors = (inputs[0] if pools else output).movedim(self.axis, -1)
        vectors = vectors.to(torch.promote_types(vectors.dtype, torch.float32))
        self.start(inputs[0], vectors)
        # An optimizer step may have left the range. Through `data`, because earlier layers have saved it for backward.
        self.owner.curvature.data.clamp_(MIN_CURVATURE, MAX_CURVATURE)
        c = self.owner.curvature.to(vectors).clamp(min=MIN_CURVATURE)
        scale = self.owner.curvature_scales[self.index].to(vectors, copy=True)
        with torch.autocast(output.device.type, enabled=False):
            if pools:
                points = self.midpoints(layer, expmap0(vectors / scale, c), c)
            else:
                points = mobius.add(expmap0((vectors - layer.bias) / scale, c), expmap0(layer.bias / scale[None], c), c)
        return (scale * logmap0(points, c)).movedim(-1, self.axis).to(output.dtype).contiguous()

    @torch.no_grad()
    def start(self, inputs: Tensor, vectors: Tensor) -> None:
        """Take what is still unset from this batch. Unscaled, any vector longer than 3.1/√c would land on the edge."""
        owner = self.owner
        if not owner.curvature_started:
            points = inputs.reshape(-1, inputs.shape[-1] if self.axis == -1 else inputs.shape[self.axis :].numel())
            owner.curvature.fill_(estimate_curvature(points))
            owner.curvature_started.fill_(True)
        if not owner.curvature_scales[self.index]:
            owner.curvature_scales.data[self.index] = float(vectors.norm(dim=-1).mean()) or 1.0

    def midpoints(self, pool: nn.Module, points: Tensor, c: Tensor) -> Tensor:
        """The gyromidpoint of each of the layer's windows. Its sums are averages, so the layer itself can take them."""

        def averaged(values: Tensor) -> Tensor:
            return pool.forward(values.movedim(-1, self.axis)).movedim(self.axis, -1)

        conformal = 2 / (1 - c * points.square().sum(-1, keepdim=True))
        doubled = averaged(conformal * points) / (1 + averaged(conformal - 2))
        return doubled / (1 + (1 - c * doubled.square().sum(-1, keepdim=True)).clamp(min=1e-7).sqrt())
