"""A served teacher, against a scripted server on loopback."""

import itertools
import os
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

from adapt_hf import AdaptError
from adapt_hf.options import TEACHER_KEY, checked_teachers
from adapt_hf.runs.teaching import cache, served
from adapt_hf.runs.teaching.asking import open_language_model, short_texts
from adapt_hf.runs.teaching.chat import ChatTeacher
from benchmarks.unlabelled.server import Response, completion, serving
from tests.teaching.conftest import LABELLED, PROMPT, TEXTS, examples, right, topic

ROWS = examples([{"text": text, "label": topic(text)} for text in TEXTS])
TRUTH, KEY = ROWS.column("label"), "key-of-the-teacher"


def labels(server, rows=ROWS):
    teacher = ChatTeacher(open_language_model(server.url), PROMPT, examples(LABELLED))
    return [answer and answer["label"] for answer in teacher.answer(rows)]


def asked(server):
    return Counter(request.texts[0] for request in server.requests)


@pytest.mark.parametrize(
    "fault",
    [
        Response({"error": {"message": "slow down"}}, 429),
        Response({"error": {"message": "loading"}}, 503),
        Response(b'{"choices": [{"mess'),
        Response(b'{"choices": [{"mess', headers=(("content-length", "500"),)),
    ],
    ids=["429", "503", "cut JSON", "cut connection"],
)
def test_a_passing_fault_is_tried_again(fault):
    with serving(lambda request: fault if asked(server)[request.texts[0]] < 3 else right(request)) as server:
        assert labels(server, ROWS.select(range(6))) == TRUTH[:6]


def test_a_stalled_request_is_given_up_and_sent_again(monkeypatch):
    monkeypatch.setattr(served, "TIMEOUT", 1)
    answered = threading.Event()

    def stalling(request):
        if len(server.requests) == 1:
            answered.wait()
        return right(request)

    with serving(stalling) as server:
        assert labels(server, ROWS.select([0])) == TRUTH[:1] and len(server.requests) > 1
        answered.set()


def test_a_server_that_stays_down_stops_the_run_and_no_answer_is_lost():
    down = True
    with serving(lambda r: Response({}, 503) if down and len(asked(server)) > 10 else right(r)) as server:
        with pytest.raises(AdaptError, match=r"status 503.*answers so far") as error:
            labels(server)
        kept, down = int(str(error.value).split(" answers")[-2].split()[-1]), False
        assert len(asked(server)) <= 10 + served.WORKERS and kept > 10 - served.WORKERS
        server.requests.clear()
        assert labels(server) == TRUTH and len(server.requests) == len(ROWS) - kept


def test_requests_run_side_by_side_within_a_bound():
    together, lock, counts = threading.Barrier(served.WORKERS, timeout=60), threading.Lock(), [0]

    def waiting(request):
        with lock:
            counts.append(counts[-1] + 1)
            first = len(counts) == 2
        if not first:
            together.wait()
        with lock:
            counts.append(counts[-1] - 1)
        return right(request)

    with serving(waiting) as server:
        labels(server, ROWS.select(range(1 + 3 * served.WORKERS)))
    assert max(counts) == served.WORKERS


@pytest.mark.parametrize(
    "reply", ["I would say billing, or maybe login.", completion("billing", finish_reason="length")]
)
def test_a_chatty_or_unfinished_reply_is_no_answer_and_is_not_paid_for_again(reply, caplog):
    with serving(lambda request: reply if request.texts[0] in TEXTS[:3] else right(request)) as server:
        assert labels(server) == labels(server) == [None] * 3 + TRUTH[3:]
    assert set(asked(server).values()) == {1}
    assert f"no proper answer about 3 of {len(ROWS)} rows" in caplog.text
    assert caplog.text.count("Sending") == 1 and f"Sending {len(ROWS)} unlabelled rows to 127.0.0.1:" in caplog.text


def test_a_row_that_is_refused_is_counted_and_asked_about_next_time(caplog):
    longest = max(TEXTS, key=len)
    with serving(lambda r: Response({"message": "too long"}, 400) if r.texts == [longest] else right(r)) as server:
        assert labels(server).count(None) == labels(server).count(None) == 1
    assert asked(server)[longest] > 1 and "refused 1 unlabelled row: 'too long'" in caplog.text


def test_a_server_that_refuses_everything_is_not_sent_every_row():
    refusal = Response({"message": "no such model"}, 400)
    with serving(lambda request: refusal) as server, pytest.raises(AdaptError, match="no such model"):
        labels(server)
    assert len(asked(server)) == 3


@pytest.mark.parametrize("unknown", [{"logprobs"}, {"max_tokens"}, {"logprobs", "temperature"}])
def test_fields_that_the_server_refuses_are_left_out_from_then_on(unknown):
    with serving(lambda request: Response({}, 422) if unknown & set(request.body) else right(request)) as server:
        assert labels(server) == TRUTH
    assert len(server.requests) < len(ROWS) + len(served.FIELDS)


def test_a_model_that_thinks_first_gets_room_for_it():
    def thinking(request):
        enough = request.body["max_tokens"] > 1_000
        return f"<think>login?</think>\n{right(request)}" if enough else completion("", finish_reason="length")

    with serving(thinking) as server:
        assert labels(server) == TRUTH


def test_the_servers_probabilities_are_used():
    others = [{"token": "log", "logprob": -1.204}]
    tokens = [{"token": "bill", "logprob": -0.357, "top_logprobs": others}, {"token": "ing", "logprob": 0}]
    with serving(lambda request: completion("billing", logprobs={"content": tokens})) as server:
        (answer,) = ChatTeacher(open_language_model(server.url), PROMPT).answer(ROWS.select([0]))
    assert answer["scores"] == pytest.approx({"billing": 0.7, "delivery": 0, "login": 0.3}, abs=1e-3)


def test_a_wrong_key_costs_one_request_and_is_not_shown(monkeypatch):
    monkeypatch.setenv(TEACHER_KEY, KEY)
    for status, said in [(401, f"refuses the key in {TEACHER_KEY}"), (404, r"no \[key\] here")]:
        with serving(lambda request, status=status: Response({"message": f"no {KEY} here"}, status)) as server:
            with pytest.raises(AdaptError, match=said) as error:
                labels(server)
            assert len(server.requests) == 1 and KEY not in str(error.value) and error.value.__cause__ is None


@pytest.mark.parametrize("key", [KEY, None])
def test_only_our_own_key_is_sent_and_only_to_the_url(key, monkeypatch):
    with serving(right) as other, serving(right) as server:
        for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "HF_TOKEN"):
            monkeypatch.setenv(name, "foreign")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: foreign\nAuthorization: foreign\nHost: foreign")
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "ALL_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(TEACHER_KEY, key or "")
        assert labels(server) == TRUTH
    assert not other.requests and "foreign" not in str(server.requests)
    assert {request.headers.get("authorization") for request in server.requests} == {key and f"Bearer {key}"}
    assert KEY.encode() not in cache.cache_file().read_bytes()


def test_a_redirect_is_not_followed():
    with serving(right) as other:
        moved = Response({}, 307, (("location", f"{other.url}/chat/completions"),))
        with serving(lambda request: moved) as server, pytest.raises(AdaptError, match="redirects"):
            labels(server)
    assert not other.requests


@pytest.mark.parametrize(
    ("teachers", "model", "said"),
    [
        ("http://me:secret@127.0.0.1:1/v1", None, "no user, password or query"),
        ("http://127.0.0.1:1/v1?key=secret", None, "no user, password or query"),
        ("me:secret@127.0.0.1:1/v1", None, "no user, password or query"),
        ("ftp://127.0.0.1/secret", None, "OpenAI-compatible"),
        (["http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"], None, "key of one server"),
        ("folder", "name", "Give the server's URL"),
    ],
)
def test_what_could_leak_a_secret_is_refused(teachers, model, said, monkeypatch):
    monkeypatch.setenv(TEACHER_KEY, "secret")
    with pytest.raises(AdaptError, match=said) as error:
        checked_teachers(teachers, model)
    assert "secret" not in str(error.value)


def test_the_model_is_the_servers_only_one_and_is_named_without_its_folder():
    with serving(right, ("/home/me/small.gguf",)) as server:
        assert open_language_model(server.url).name == "small.gguf"
    with serving(right, ("a", "b")) as server, pytest.raises(AdaptError, match=r"'a', 'b'.*--teacher-model"):
        open_language_model(server.url)


ASKING = """
import sys
from adapt_hf.runs.teaching.asking import open_language_model, short_texts
short_texts(open_language_model(sys.argv[1]), "Name it.", sys.argv[2:])
"""


def test_a_kill_in_mid_pool_loses_only_the_requests_under_way(tmp_path):
    count = itertools.count(1)

    def killing(request):
        if next(count) == 20:
            process.kill()
        return f" {right(request)}\n"

    with serving(killing) as server:
        environment = os.environ | {"HF_ASSETS_CACHE": str(tmp_path / "assets")}
        process = subprocess.Popen([sys.executable, "-c", ASKING, server.url, *TEXTS], env=environment)
        assert process.wait() == -signal.SIGKILL
        assert short_texts(open_language_model(server.url), "Name it.", TEXTS) == TRUTH
    assert len(TEXTS) < len(server.requests) <= len(TEXTS) + served.WORKERS
