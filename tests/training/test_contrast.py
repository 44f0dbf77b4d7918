import pytest
import torch
from torch.nn import functional as F

from adapt_hf.training.losses import contrast_loss

LABELS = torch.tensor([0, 0, 1, 1])


@pytest.mark.parametrize(
    ("codes", "loss"),
    [
        ([[1, 0], [2, 0], [0, 1], [0, 3]], 0),
        ([[1, 0], [2, 0], [-1, 0], [-3, 0]], 0),
        ([[1, 0]] * 4, 1),
        ([[1, 0], [0, 1], [1, 0], [0, 1]], 1.5),
    ],
)
def test_the_loss_of_known_batches(codes, loss):
    assert contrast_loss(torch.tensor(codes), LABELS, 2).item() == pytest.approx(loss)


def test_sure_probabilities_equal_indices_and_unlabelled_rows_do_not_count():
    codes = torch.randn(5, 6, generator=torch.Generator().manual_seed(0))
    plain = contrast_loss(codes[:4], LABELS, 2)
    torch.testing.assert_close(contrast_loss(codes[:4], F.one_hot(LABELS).float(), 2), plain)
    torch.testing.assert_close(contrast_loss(codes, torch.tensor([*LABELS, -100]), 2), plain)
    assert contrast_loss(codes[:1], LABELS[:1], 2) == 0
