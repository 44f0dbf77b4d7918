"""`adapt-hf export`: a trained model as an ONNX graph, with all that it needs to answer without torch."""

from pathlib import Path
from typing import Any

from ..storage.exports import needing_onnx


def export(
    model: str | Path,
    output: str | Path,
    int8: bool = False,
    check: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> Any:
    """Write a trained model as an ONNX graph, with a `predict.py` that runs it without torch.

    The export is compared with the model, and nothing is written if it answers otherwise.

    Args:
        int8: Quantise the encoder, for a quarter of the size and more speed.
        check: Rows to compare on, in any form that `evaluate` or `predict` takes. `options` say how to read them.
    """
    with needing_onnx():
        import onnxscript  # noqa: F401 (torch would ask for it only once the model is loaded)

        from .workflow import write_export
    return write_export(model, output, int8, check, overwrite, options)
