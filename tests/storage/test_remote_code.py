import ast
import builtins
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import transformers
from huggingface_hub import constants

import adapt_hf
from adapt_hf.models import MODELS
from tests import tiny
from tests.rounding import close
from tests.storage import kinds


def test_every_model_kind_is_tried():
    assert {auto.__name__ for auto, _, _ in MODELS} == set(kinds.AUTO_CLASSES.values())


def test_shipped_files_import_nothing_that_a_colleague_may_lack():
    for file in Path(adapt_hf.models.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                assert node.level == 1 and node.module, file
            elif isinstance(node, ast.Import | ast.ImportFrom):
                package = getattr(node, "module", node.names[0].name).partition(".")[0]
                assert package in {"numpy", "torch", "transformers", *sys.stdlib_module_names}, file


def test_all_kinds_load_and_save_again_without_this_package(hub, trained, tmp_path, monkeypatch):
    jobs = []
    for kind, auto in kinds.AUTO_CLASSES.items():
        trained(kind).run.model.push_to_hub(f"me/{kind}")
        inputs = {name: value.tolist() for name, value in kinds.inputs_of(kind, trained(kind).folder).items()}
        snippet = kinds.snippet_of(hub.repos[f"me/{kind}"].files["README.md"].decode())
        jobs.append({"name": kind, "model": f"me/{kind}", "auto": auto, "inputs": inputs, "snippet": snippet})
    # The first also from its own folder, by the card that lies there.
    here = trained(jobs[0]["name"]).folder
    card = (here / "README.md").read_text(encoding="utf-8")
    jobs.append({**jobs[0], "model": ".", "snippet": kinds.snippet_of(card)})
    monkeypatch.chdir(here)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "TRANSFORMERS_"))}
    environment |= {"HF_ENDPOINT": constants.ENDPOINT, "HF_HOME": str(tmp_path / "home"), "HF_HUB_DISABLE_XET": "1"}
    script = [sys.executable, Path(__file__).with_name("outsider.py"), tmp_path]
    done = subprocess.run(script, env=environment, input=json.dumps(jobs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "MISSING" not in done.stderr and "UNEXPECTED" not in done.stderr
    for job, result in zip(jobs, json.loads(done.stdout), strict=True):
        kind = job["name"]
        folder, inputs = trained(kind).folder, kinds.inputs_of(kind, trained(kind).folder)
        assert result["module"].startswith("transformers_modules.")
        logits = trained(kind).run.model(**inputs).logits
        assert close(result["logits"], logits) and close(result["again"], logits)
        assert close(result["embeddings"], transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state)
        answers = []
        exec(job["snippet"], {"print": answers.append})
        assert [pytest.approx(item, abs=1e-5) for item in answers[0]] == result["answer"]
        their_copy = getattr(transformers, job["auto"]).from_pretrained(tmp_path / kind)
        assert close(result["logits"], their_copy(**inputs).logits)


def test_the_plain_auto_model_is_the_fine_tuned_encoder(trained):
    inputs = kinds.inputs_of("text", trained("text").folder)
    states = transformers.AutoModel.from_pretrained(trained("text").folder)(**inputs).last_hidden_state
    assert close(states, trained("text").run.model.base_model(**inputs).last_hidden_state)


@pytest.mark.parametrize(("kind", "auto"), kinds.AUTO_CLASSES.items())
def test_with_this_package_no_saved_code_is_run_or_asked_about(hub, trained, tmp_path, monkeypatch, kind, auto):
    folder = shutil.copytree(trained(kind).folder, tmp_path / "model")
    for file in folder.glob("*.py"):
        file.write_text("raise SystemExit('The saved code was run.')")
    monkeypatch.setattr(builtins, "input", lambda *args: pytest.fail("The user was asked."))
    inputs = kinds.inputs_of(kind, folder)
    expected = trained(kind).run.model(**inputs).logits
    assert close(getattr(transformers, auto).from_pretrained(folder)(**inputs).logits, expected)
    loaded = adapt_hf.load(folder).model
    assert close(loaded(**inputs).logits, expected)
    loaded.push_to_hub("me/model")
    assert not [name for name, content in hub.repos["me/model"].files.items() if b"SystemExit" in content]


def test_an_encoder_that_needs_its_own_code_is_refused(encoder, tmp_path, monkeypatch):
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    (folder / "own.py").write_text("raise SystemExit('The saved code was run.')")
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    monkeypatch.setattr(builtins, "input", lambda *args: pytest.fail("The user was asked."))
    with pytest.raises(adapt_hf.AdaptError, match="custom code"):
        adapt_hf.fit(tiny.rows(), model=folder)
