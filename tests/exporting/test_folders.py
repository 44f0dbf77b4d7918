"""What `export` writes, what it refuses, and publishing it."""

import json
import resource
import shutil
from pathlib import Path

import numpy as np
import onnx_ir as ir
import pytest
from transformers import PreTrainedTokenizerFast

import adapt_hf
from adapt_hf import AdaptError, export, fit, load
from adapt_hf.exporting import checking, folder, quantising, workflow
from adapt_hf.runtime import exported
from adapt_hf.storage import downloads
from tests.rounding import nearly
from tests.runs.conftest import write_csv
from tests.storage import conftest as storage

hub = storage.hub  # a mock, and the only address that these tests can reach
FILES = {"README.md", "config.json", "predict.py", "tokenizer.json", "tokenizer_config.json"}


def files_in(path):
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.fixture
def text(made):
    return made("text")


@pytest.fixture
def copy(text, tmp_path):
    return shutil.copytree(text.export, tmp_path / "copy")


def test_the_command_reports_and_writes_no_local_path(text, cli, tmp_path):
    data = write_csv(tmp_path / "rows.csv", text.data)
    done = cli("export", text.model, "--output", tmp_path / "small", "--int8", "--check", data)
    assert done.status == 0 and all(word in done.out for word in ("MB", "24 rows", "same answer", "accuracy", "speed"))
    for path, graph in ((tmp_path / "small", "onnx/model_quantized.onnx"), (text.export, "onnx/model.onnx")):
        assert set(files := files_in(path)) == {*FILES, graph}
        secrets = [str(tmp_path.parent), str(Path(adapt_hf.__file__).parent), "site-packages", text.data[0]["text"]]
        assert not [(name, one) for name, content in files.items() for one in secrets if one.encode() in content]


@pytest.mark.parametrize("kind", ["text", "pair", "tagging"])
def test_int8_is_close_and_the_same_in_any_batch(made, kind, tmp_path):
    one = made(kind)
    result = export(one.model, tmp_path, int8=True, check=one.data)
    assert 1e-6 < result.check.mean_change < 0.02
    graph = ir.load(tmp_path / result.graph).graph
    assert [node.op_type for node in graph].count("MatMulIntegerToFloat") == 12  # six a layer, and none in the head
    tables = [one.dtype for name, one in graph.initializers.items() if "word_embeddings" in name and one.shape[1] > 1]
    assert tables == [ir.DataType.INT8]
    model = load(tmp_path)
    assert model.predict(one.data) == nearly([model.predict([row])[0] for row in one.data], 1e-3)


def test_neighbouring_weights_cannot_overflow_16_bits():
    matrix = np.random.default_rng(0).normal(size=(33, 200))
    levels, scales = quantising.quantise_matrix(matrix)
    assert np.abs(levels[:-1:2].astype(int) + levels[1::2]).max() * 255 < 2**15
    assert (np.abs(levels * scales - matrix) <= scales / 2 + 1e-9).all()


def test_rows_without_labels_are_compared(text, tmp_path):
    check = export(text.model, tmp_path, check=["late parcel", "reset my password"]).check
    assert (check.rows, check.agreement, check.score) == (2, 1, None)


@pytest.mark.parametrize("kind", ["text", "tagging"])
def test_a_wrong_graph_leaves_nothing(made, kind, tmp_path, monkeypatch):
    model, trace = made(kind).model, workflow.text_graph

    def spoiled(source):
        traced = trace(source)
        weights = next(node for node in traced.graph if node.op_type == "LayerNormalization").inputs[1]
        weights.const_value = ir.tensor(weights.const_value.numpy() * np.linspace(0.8, 1.2, 16, dtype="f"))
        return traced

    monkeypatch.setattr(workflow, "text_graph", spoiled)
    with pytest.raises(AdaptError, match="does not answer as the model does"):
        export(model, tmp_path / "new" / "export")
    assert not list(tmp_path.iterdir())


def test_a_bad_quantisation_leaves_the_earlier_export(text, copy, monkeypatch):
    monkeypatch.setattr(
        quantising, "quantise_matrix", lambda matrix: (np.sign(matrix).astype("i1"), np.ones(matrix.shape[1]))
    )
    with pytest.raises(AdaptError, match="Export without --int8"):
        export(text.model, copy, int8=True, overwrite=True)
    assert files_in(copy) == files_in(text.export)


def test_int8_may_not_lose_accuracy():
    checking.require_close(checking.Check(20, 0.95, 0.1, 0.01, 0, 1, "accuracy", 0.9, 0.85), "rows")
    with pytest.raises(AdaptError, match="lowers the accuracy"):
        checking.require_close(checking.Check(1000, 0.95, 0.1, 0.01, 0, 1, "accuracy", 0.9, 0.85), "rows")


def test_only_an_export_is_replaced_and_only_when_asked(text, copy):
    with pytest.raises(AdaptError, match="--overwrite"):
        export(text.model, copy)
    with pytest.raises(AdaptError, match="holds a model"):
        export(text.model, text.model, overwrite=True)
    for name in ("notes.txt", "README.md"):
        (copy / name).write_text("mine")
    export(text.model, copy, int8=True, overwrite=True)
    assert set(files_in(copy)) == {*FILES, "notes.txt", "onnx/model_quantized.onnx"}
    assert (copy / "README.md").read_text() == "mine"


def test_an_export_that_was_killed_while_moving_into_place_is_finished(text, copy, tmp_path):
    small = export(text.model, tmp_path / "small", int8=True).folder
    shutil.copytree(small, copy / ".model-ready")
    with pytest.raises(AdaptError, match="--overwrite"):
        export(text.model, copy)
    assert files_in(copy) == files_in(small)


def test_a_huge_graph_keeps_its_weights_apart_and_loads_by_hub_id(text, hub, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "MAX_GRAPH_BYTES", 0)
    export(text.model, tmp_path)
    assert (tmp_path / "onnx/model.onnx_data").stat().st_size
    assert cli("push", tmp_path, "me/huge").status == 0
    for model in (tmp_path, "me/huge"):
        assert load(model).predict(["late"]) == nearly(load(text.export).predict(["late"]))
    assert export(text.model, tmp_path, int8=True, overwrite=True).check.mean_change < 0.02
    assert set(files_in(tmp_path)) == {*FILES, "onnx/model_quantized.onnx", "onnx/model_quantized.onnx_data"}


@pytest.mark.parametrize(("full_at", "apart"), [("tokenizer", False), ("graph", False), ("graph", True)])
def test_a_full_disk_gets_a_message_and_leaves_the_earlier_export(text, copy, full_at, apart, monkeypatch):
    owner, name = (ir, "save") if full_at == "graph" else (PreTrainedTokenizerFast, "save_pretrained")
    save, limits = getattr(owner, name), resource.getrlimit(resource.RLIMIT_FSIZE)

    def cramped(*args, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
        try:
            return save(*args, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(owner, name, cramped)
    monkeypatch.setattr(folder, "MAX_GRAPH_BYTES", 0 if apart else 10**9)
    with pytest.raises(AdaptError, match="Free some disk space, then export again"):
        export(text.model, copy, overwrite=True)
    assert files_in(copy) == files_in(text.export)


def test_the_card_promises_transformers_js_only_for_its_architectures(text, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "IN_TRANSFORMERS_JS", set(folder.IN_TRANSFORMERS_JS) - {"bert"})
    export(text.model, tmp_path)
    cards = [(path / "README.md").read_text().lower() for path in (text.export, tmp_path)]
    assert ["transformers.js" in one for one in cards] == [True, False]


@pytest.mark.parametrize(
    ("allowed", "files", "threads"),
    [
        (64, {}, 0),
        (64, {"cpu.max": "max 100000"}, 0),
        (64, {"cpu.max": "150000 100000"}, 2),
        (64, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 0),
        (64, {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        (3, {"cpu.max": "800000 100000"}, 3),
    ],
)
def test_threads_follow_the_containers_limit(allowed, files, threads, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(exported, "CGROUP", tmp_path)
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(allowed), raising=False)
    session = load(Path(__file__).parent / "fixtures/format-1/text").model.session
    assert session.get_session_options().intra_op_num_threads == threads


def test_a_cached_export_is_used_while_the_hub_stalls_and_renewed_afterwards(text, hub, cli, tmp_path, monkeypatch):
    assert cli("push", text.export, "me/fast").status == 0
    first = load("me/fast").folder
    export(text.model, tmp_path, int8=True)
    assert cli("push", tmp_path, "me/fast").status == 0
    with monkeypatch.context() as patch:
        patch.setattr(downloads, "REFRESH_WAIT", 0.2)
        patch.setattr(hub, "stalling", {"info", "tree", "download"})
        assert load("me/fast").folder == first and set(hub.stalled) <= {"download"}
    assert load("me/fast").model.settings["graph"] == "onnx/model_quantized.onnx"


def test_an_export_is_no_model_to_train_or_export(text, tmp_path):
    with pytest.raises(AdaptError, match="is an export"):
        fit(text.data, model=text.export)
    with pytest.raises(AdaptError, match="is an export"):
        export(text.export, tmp_path)


@pytest.mark.parametrize("name", ["onnx/model.onnx", "tokenizer.json"])
def test_damage_is_named(copy, name):
    content = (copy / name).read_bytes()
    (copy / name).write_bytes(content[:-400] + bytes(400))
    with pytest.raises(AdaptError, match=f"damaged or incomplete: {name}"):
        load(copy)
    (copy / name).unlink()
    with pytest.raises(AdaptError, match="damaged or incomplete"):
        load(copy)


def test_a_later_format_is_refused(copy):
    config = json.loads((copy / "config.json").read_text())
    config["adapt_hf_export"]["format_version"] += 1
    (copy / "config.json").write_text(json.dumps(config))
    with pytest.raises(AdaptError, match="Upgrade adapt-hf"):
        load(copy)


def test_push_sends_the_export_and_load_runs_none_of_its_code(text, copy, hub, cli, tmp_path):
    (copy / "rows.csv").write_text("private")
    (copy / "predict.py").write_text("raise SystemExit")
    export(text.model, tmp_path / "small", int8=True)
    assert [cli("push", one, "me/fast").status for one in (tmp_path / "small", copy)] == [0, 0]
    assert set(hub.repos["me/fast"].files) == {*FILES, "onnx/model.onnx"}
    assert load("me/fast").predict(["late"]) == nearly(load(text.export).predict(["late"]))


def test_push_keeps_an_export_from_replacing_a_model(text, hub, cli):
    assert [cli("push", one, "me/tickets").status for one in (text.export, text.model)] == [0, 0]
    before = dict(hub.repos["me/tickets"].files)
    assert "model.safetensors" in before and not {"predict.py", "onnx/model.onnx"} & set(before)
    done = cli("push", text.export, "me/tickets")
    assert done.status == 2 and "me/tickets-onnx" in done.err and hub.repos["me/tickets"].files == before
