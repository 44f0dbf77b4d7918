"""Our int8 beside onnxruntime's own quantisers, on the same float graph."""

import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import DefaultWeightOnlyQuantConfig, MatMulNBitsQuantizer

import adapt_hf
from adapt_hf.runtime.exported import EXPORT_KEY
from adapt_hf.storage.exports import FLOAT_GRAPH

from ..runner import Run
from .cases import Case
from .quality import export_of
from .speed import best_times, script_of

ROWS, TIMED_ROWS, CALIBRATION_ROWS = 200, 48, 48


def encoder_products(graph: Path, width: int) -> list[str]:
    """As in our int8, the head stays in float. It comes last, and the encoder ends with its last norm."""
    model = onnx.load(graph).graph
    shapes = {one.name: one.dims for one in model.initializer}
    end = max(index for index, node in enumerate(model.node) if node.op_type == "LayerNormalization")
    return [
        node.name for node in model.node[:end] if node.op_type == "MatMul" and width in shapes.get(node.input[1], ())
    ]


class Batches(quantization.CalibrationDataReader):
    """What an export feeds its graph for these texts."""

    def __init__(self, model: Any, texts: list[str]) -> None:
        seen, run = [], model.run
        with patch.object(model, "run", lambda inputs: seen.append(inputs) or run(inputs)):
            model.predict(texts)
        self.batches = iter(seen)

    def get_next(self) -> Any:
        return next(self.batches, None)


def weights_only(source: Path, target: Path, nodes_to_quantize: list[str]) -> None:
    """With `accuracy_level=4`, the operator quantises each row's activations as it runs."""
    config = DefaultWeightOnlyQuantConfig(bits=8, is_symmetric=True, accuracy_level=4)
    model = onnx.load(source)
    others = [node.name for node in model.graph.node if node.name not in nodes_to_quantize]
    quantiser = MatMulNBitsQuantizer(model, bits=8, nodes_to_exclude=others, algo_config=config)
    quantiser.process()
    onnx.save(quantiser.model.model, target)


def requantised(exact: Path, folder: Path, quantise: Callable[[Path, Path], None]) -> Path:
    shutil.copytree(exact, folder, dirs_exist_ok=True)
    quantise(exact / FLOAT_GRAPH, folder / FLOAT_GRAPH)
    config = json.loads((folder / "config.json").read_bytes())
    config[EXPORT_KEY]["crc32"] = {}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    return folder


def probabilities(predictions: list[dict[str, Any]]) -> np.ndarray:
    return np.array([list(one["scores"].values()) for one in predictions])


def measure_quantisers(case: Case, data: Path, work: Path) -> Run:
    """The static quantiser calibrates on training rows."""
    work /= "quantisers"
    source, (train, test) = adapt_hf.load(case.trained(data, work)), case.rows(data)
    texts = [row["text"] for row in test[:ROWS]]
    folders = {precision: export_of(case, data, work, precision) for precision in ("float", "int8")}
    exact, width = folders["float"], source.model.config.encoder_config.hidden_size
    products = {"nodes_to_quantize": encoder_products(exact / FLOAT_GRAPH, width)}
    usual = {"per_channel": True, "reduce_range": True, "op_types_to_quantize": ["MatMul"], **products}
    batches = Batches(script_of(exact), [row["text"] for row in train[:CALIBRATION_ROWS]])
    static = {"quant_format": quantization.QuantFormat.QOperator, "activation_type": quantization.QuantType.QUInt8}
    for name, quantise in {
        "quantize_dynamic": partial(quantization.quantize_dynamic, **usual),
        "quantize_static": partial(quantization.quantize_static, calibration_data_reader=batches, **static, **usual),
        "MatMulNBits": partial(weights_only, **products),
    }.items():
        folders[name] = requantised(exact, work / f"{case.name}-{name}", quantise)

    scripts = {name: script_of(folder) for name, folder in folders.items()}
    times = best_times({name: partial(script.predict, texts[:TIMED_ROWS]) for name, script in scripts.items()})
    expected, ways = probabilities(scripts["float"].predict(texts)), {}
    for name, script in scripts.items():
        found = probabilities(script.predict(texts))
        alone = probabilities([script.predict([text])[0] for text in texts[:TIMED_ROWS]])
        ways[name] = {
            "speed": times["float"] / times[name],
            "agreement": float(np.mean(found.argmax(1) == expected.argmax(1))),
            "mean_change": float(np.abs(found - expected).max(1).mean()),
            "batch_change": float(np.abs(found[:TIMED_ROWS] - alone).max()),
        }
    return {"encoder": source.record.base_model, "ways": ways}
