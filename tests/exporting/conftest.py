"""Tracing takes seconds, so each model is traced once, however often it is exported."""

import logging
from functools import cache
from types import SimpleNamespace

import onnx_ir as ir
import pytest

import adapt_hf
from adapt_hf.exporting import workflow
from tests.runs.conftest import cli  # noqa: F401
from tests.storage import kinds


@pytest.fixture(scope="package", autouse=True)
def traced_once():
    graphs = {}

    def remembering(trace):
        def graph_of(source):
            if (name := source.model.name_or_path) not in graphs:
                logging.getLogger("torch.__trace").handlers.clear()  # with pytest's, torch logs a stack for each step
                graphs[name] = ir.to_proto(trace(source))
            return ir.from_proto(graphs[name])

        return graph_of

    with pytest.MonkeyPatch.context() as patch:
        for name in ("text_graph", "speech_graph"):
            patch.setattr(workflow, name, remembering(getattr(workflow, name)))
        yield


@pytest.fixture(scope="package")
def made(tmp_path_factory, traced_once):
    """A function from a kind of model to its data, its folder and its float export. Do not change them."""

    @cache
    def make(kind):
        folder = tmp_path_factory.mktemp(kind)
        data, encoder = kinds.data_and_encoder(kind, folder)
        if kind == "joined":
            data = [{"subject": row["text"].split()[0], "body": row["text"], "label": row["label"]} for row in data]
        adapt_hf.fit(
            data, folder / "model", model=encoder, max_steps=10, **{"speech": {"method": "probe"}}.get(kind, {})
        )
        adapt_hf.export(folder / "model", folder / "export")
        return SimpleNamespace(data=data, model=folder / "model", export=folder / "export")

    return make
