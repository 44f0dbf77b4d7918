"""A language model behind an OpenAI-compatible API. This is the only place where rows leave the machine."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from ...data.cells import quoted
from ...errors import AdaptError, listed
from ...options import TEACHER_KEY
from .prompt import Message, Refused, Reply, Token

# Requests at once, seconds for each, and how often the client tries again, with pauses that double from half a second.
WORKERS, TIMEOUT, RETRIES = 4, 120.0, 6
# The fields of a request that a server may refuse, from all of them to none. Reasoning models take no sampling fields.
SAMPLING, FORM = ("temperature", "max_tokens"), ("logprobs", "top_logprobs", "response_format")
FIELDS = (SAMPLING + FORM, SAMPLING, FORM, ())
# For a model that thinks before it answers.
THINKING_TOKENS = 2_048


def host_of(url: str) -> str:
    return urlsplit(url).netloc


class ServedModel:
    workers = WORKERS

    def __init__(self, url: str, model: str | None = None) -> None:
        try:
            import openai
        except ModuleNotFoundError:
            raise AdaptError(
                "A served teacher needs the extra teacher. In your clone of adapt-hf, run: pip install '.[teacher]'"
            ) from None
        self.host, self._key = host_of(url), os.environ.get(TEACHER_KEY, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise AdaptError(f"{TEACHER_KEY} has spaces or characters that no key has. Set it to the key alone.")
        # A proxy in the environment could read plain HTTP, so it is used for HTTPS alone.
        http = openai.DefaultHttpxClient(
            follow_redirects=False, trust_env=urlsplit(url).scheme == "https", event_hooks={"request": [self._sign]}
        )
        self._client = openai.OpenAI(
            base_url=url, api_key="unused", http_client=http, timeout=TIMEOUT, max_retries=RETRIES
        )
        self._fields: tuple[str, ...] | None = None
        self._thinking_tokens = 0
        self.model = model or self._only_model()
        self.identity = [url.rstrip("/"), self.model]
        # llama.cpp names a model by its file, whose folder is no one else's business.
        path = PureWindowsPath(self.model)
        self.name = path.name if path.anchor or path.suffix == ".gguf" or len(path.parts) > 2 else self.model

    def _sign(self, request: Any) -> None:
        """Replaces all headers: the client adds OPENAI_API_KEY, OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and more."""
        request.headers.clear()
        request.headers.update({"host": request.url.netloc.decode(), "user-agent": "adapt-hf"})
        if request.content:
            request.headers.update({"content-type": "application/json", "content-length": str(len(request.content))})
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _only_model(self) -> str:
        names = []
        if isinstance(found := self._request(self._client.get, "/models"), dict):
            names = [str(one["id"]) for one in found.get("data") or () if isinstance(one, dict) and "id" in one]
        if len(names) != 1:
            has = f"has {listed(map(quoted, names), 5)}" if names else "lists no model"
            raise AdaptError(f"{self.host} {has}. Name one with --teacher-model.")
        return names[0]

    def complete(self, messages: Sequence[Message], most_tokens: int, schema: dict[str, Any] | None = None) -> Reply:
        """Until one request has been answered, each tries out which fields the server takes."""
        values: dict[str, Any] = {"temperature": 0, "max_tokens": most_tokens + self._thinking_tokens}
        if schema is None:
            values |= {"logprobs": True, "top_logprobs": 5}
        else:
            values["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
        for fields in FIELDS if self._fields is None else [self._fields]:
            given = {name: values[name] for name in fields if name in values}
            body = {"model": self.model, "messages": messages, **given}
            if isinstance(found := self._request(self._client.post, "/chat/completions", body=body), dict):
                self._fields = fields
                reply, was_thinking = self._reply(found)
                if was_thinking and not self._thinking_tokens:
                    self._thinking_tokens = THINKING_TOKENS
                    return self.complete(messages, most_tokens, schema)
                return reply
        raise Refused(found)

    def _reply(self, found: dict[str, Any]) -> tuple[Reply, bool]:
        """With whether the model ran out of tokens while it was still thinking."""
        try:
            choice = found["choices"][0]
            text, tokens = choice["message"].get("content") or "", (choice.get("logprobs") or {}).get("content") or ()
            if choice.get("finish_reason") == "length":
                return Reply(None), not text.strip() or "<think>" in text
            return Reply(self._without_key(text), list(map(_token, tokens))), False
        except (AttributeError, LookupError, TypeError, ValueError):
            raise AdaptError(
                f"{self.host} sent no chat completion, but {self._shown(found)}. Check the URL and the server's log."
            ) from None

    def _request(self, send: Any, path: str, **fields: Any) -> dict[str, Any] | str:
        """The server's JSON, or why it refused this request. No error is chained, since it may repeat the key."""
        import openai

        for _ in range(3):  # the client tries again when the connection breaks, but not when the JSON is cut
            try:
                if isinstance(found := json.loads(send(path, cast_to=bytes, **fields)), dict):
                    return found
            except ValueError:
                continue
            except openai.APIStatusError as error:
                if error.status_code in (400, 413, 422):
                    return self._shown(error.body)
                raise AdaptError(self._explained(error.status_code, error.body)) from None
            except openai.APIConnectionError as error:
                how = f"within {TIMEOUT:g} seconds" if isinstance(error, openai.APITimeoutError) else "at all"
                raise AdaptError(f"{self.host} does not answer {how}. Check the URL and the server.") from None
        raise AdaptError(f"{self.host} does not answer in JSON. Give the base of its API, which often ends in /v1.")

    def _explained(self, status: int, body: object) -> str:
        if status in (401, 403):
            refused = f"refuses the key in {TEACHER_KEY}" if self._key else f"wants a key, and {TEACHER_KEY} is not set"
            return f"{self.host} {refused} (status {status}). Set it to this server's key."
        if status < 400:
            return f"{self.host} redirects our requests, which never go elsewhere. Give the final URL as --teacher."
        cure = "Check --teacher-model, and that the URL is the base of the API, which often ends in /v1."
        return (
            f"{self.host} answers with status {status}: {self._shown(body)}. {cure if status < 408 else 'Try later.'}"
        )

    def _shown(self, body: object) -> str:
        said = body.get("message", body) if isinstance(body, dict) else body
        return repr(self._without_key(str(said))[:200])

    def _without_key(self, text: str) -> str:
        """A key as short as `x` is a placeholder, and may be part of any word."""
        return text.replace(self._key, "[key]") if len(self._key) > 5 else text


def _token(given: dict[str, Any]) -> Token:
    likeliest = [*(given.get("top_logprobs") or ()), given]
    return Token(
        given["token"], {one["token"]: min(0, one["logprob"]) for one in likeliest if one["logprob"] is not None}
    )
