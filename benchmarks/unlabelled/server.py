"""An OpenAI-compatible server on loopback, whose answers come from a function."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: dict[str, Any]

    @property
    def texts(self) -> list[str]:
        """Those of the row that is asked about."""
        return re.findall(r"<text>\n(.*?)\n</text>", self.body["messages"][-1]["content"], re.DOTALL)


class Response(NamedTuple):
    body: Any
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()


class Server(NamedTuple):
    url: str
    requests: list[Request]


def completion(text: str, **choice: Any) -> Response:
    return Response({"choices": [{"message": {"content": text}, "finish_reason": "stop", **choice}]})


@contextmanager
def serving(answer: Callable[[Request], str | Response], models: tuple[str, ...] = ("simulated",)) -> Iterator[Server]:
    requests: list[Request] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send(Response({"data": [{"id": name} for name in models]}))

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.append(request := Request(self.path, {a.lower(): b for a, b in self.headers.items()}, body))
            self.send(completion(found) if isinstance(found := answer(request), str) else found)

        def send(self, response: Response) -> None:
            content = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
            self.send_response(response.status)
            for header in ({"content-length": str(len(content))} | dict(response.headers)).items():
                self.send_header(*header)
            with suppress(ConnectionError):  # the client has given up
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_: Any) -> None:
            """Nothing is logged."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield Server(f"http://127.0.0.1:{server.server_port}/v1", requests)
        finally:
            server.shutdown()
