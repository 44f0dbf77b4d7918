"""Comparing what two copies of one model compute.

On some CPUs a matrix product rounds by where its weights lie in memory, so a model and its reloaded copy differ in the
last digits. Weights are compared exactly, and outputs with these.
"""

import pytest
import torch

# Familiarity is a steep function of a distance, and magnifies its rounding.
FAMILIARITY_TOLERANCE = 5e-3


def nearly(answer, tolerance=1e-4):
    """Equal to predictions or scores whose floats are this close, and whose other parts are the same."""
    if isinstance(answer, dict):
        limits = {"familiarity": max(tolerance, FAMILIARITY_TOLERANCE)}
        return {key: nearly(value, limits.get(key, tolerance)) for key, value in answer.items()}
    if isinstance(answer, list):
        return [nearly(value, tolerance) for value in answer]
    return pytest.approx(answer, abs=tolerance) if isinstance(answer, float) else answer


def close(found, expected):
    """Of logits or hidden states, as tensors or lists."""
    found, expected = torch.as_tensor(found), torch.as_tensor(expected)
    return found.shape == expected.shape and torch.allclose(found, expected, rtol=1e-4, atol=2e-5)
