"""examples/serve.py as a real server, on a free port of the loopback address."""

import base64
import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest

from adapt_hf import load
from adapt_hf.exporting.folder import predict_script
from adapt_hf.runs.predicting.onnx_predictor import runner_of
from tests import tiny
from tests.exporting.test_answers import inputs_for
from tests.exporting.test_stored_exports import STORED
from tests.rounding import nearly

SERVE = Path(__file__).parents[2] / "examples" / "serve.py"


def with_script(kind, folder):
    shutil.copytree(STORED / "format-1" / kind, folder, dirs_exist_ok=True)
    (folder / "predict.py").write_text(predict_script(runner_of(kind)), encoding="utf-8")
    return folder


@contextmanager
def serving(folder, *flags):
    """Gives a function from a body to the status and the answer."""
    command = [sys.executable, SERVE, folder, "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            host, port = next(filter(None, (re.search(r"http://(\S+):(\d+)", line) for line in server.stderr))).groups()
            assert host == "127.0.0.1"

            def post(body):
                with closing(HTTPConnection(host, int(port), timeout=120)) as connection:
                    connection.request("POST", "/", json.dumps(body) if isinstance(body, dict) else body)
                    response = connection.getresponse()
                    return response.status, json.loads(response.read())

            yield post
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    with serving(
        with_script("text", tmp_path_factory.mktemp("served")), "--max-bytes", "5000", "--max-rows", "30"
    ) as post:
        yield post


def answers_of(model, inputs):
    return [nearly({key: one[key] for key in one if key != "input"}) for one in load(model).predict(inputs)]


def test_concurrent_clients_each_get_their_own_answers(post):
    texts = [row["text"] for row in tiny.rows(48)]
    expected = answers_of(STORED / "format-1/text", texts)
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(post, ({"inputs": text} for text in texts))) == [(200, one) for one in expected]
        lists = pool.map(post, ({"inputs": texts[start::6]} for start in range(6)))
        assert list(lists) == [(200, expected[start::6]) for start in range(6)]


def test_an_empty_text_has_no_answer(post):
    assert [one["score"] is None for one in post({"inputs": ["", "late"]})[1]] == [True, False]


def test_parameters_abstain(post):
    assert post({"inputs": "late", "parameters": {"min_score": 1}})[1]["label"] is None


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"inputs": "late " * 1000}, 413, "5,000 bytes"),
        ([b" " * 5001], 413, "5,000 bytes"),  # in chunks, without a stated length
        ({"inputs": ["late"] * 31}, 400, "limit is 30"),
        (b"late parcel", 400, "must be JSON"),
        (b"[" * 4000, 400, "must be JSON"),
        ({"text": "late"}, 400, '"inputs"'),
        ({"inputs": None}, 400, "needs a string"),
        ({"inputs": "late", "parameters": {"top_k": 1}}, 400, "The parameters are"),
        ({"inputs": "late", "parameters": {"min_score": 7}}, 400, "from 0 to 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_wrong_requests_get_a_message(post, body, status, message):
    found, answer = post(body)
    assert found == status and message in answer["error"]
    assert post({"inputs": []}) == (200, [])


def test_clips_come_in_base64_and_never_by_path(tmp_path):
    clip = Path(inputs_for("speech", tmp_path)[0])
    with serving(with_script("speech", tmp_path)) as post:
        expected = answers_of(tmp_path, [str(clip)])[0]
        assert post({"inputs": base64.b64encode(clip.read_bytes()).decode()}) == (200, expected)
        assert [post({"inputs": given})[0] for given in (str(clip), {"path": str(clip)})] == [400, 400]
