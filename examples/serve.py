"""Serve an export over HTTP: python examples/serve.py EXPORT, then POST {"inputs": ...} to /.

It needs fastapi and uvicorn beside the export's own libraries, but not adapt-hf. It runs the export's predict.py, and
has no authentication: put it behind a proxy before you open it to a network with --host.
"""

import argparse
import base64
import json
import os
import runpy
import sys
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from fastapi import FastAPI, Request, Response

PARAMETERS = {"abstain": (bool,), "min_familiarity": (int, float), "min_score": (int, float)}


def reply(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def clip_of(given: Any) -> bytes:
    """Never a path, which would let a client read this machine's files."""
    try:
        return base64.b64decode(given, validate=True)
    except (TypeError, ValueError):
        raise ValueError("Each input must be a sound file in base64.") from None


def answer(model: Any, body: bytes, max_rows: int) -> Any:
    """One prediction for one input, and a list of them for a list."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        request = None
    if not isinstance(request, dict) or request.keys() - {"parameters"} != {"inputs"}:
        raise ValueError('The body must be JSON with "inputs", and at most "parameters" beside it.')
    parameters, several = request.get("parameters") or {}, isinstance(request["inputs"], list)
    if not isinstance(parameters, dict) or any(
        type(parameters[key]) not in PARAMETERS.get(key, ()) for key in parameters
    ):
        raise ValueError("The parameters are abstain (true or false), min_familiarity and min_score (numbers).")
    inputs = request["inputs"] if several else [request["inputs"]]
    if len(inputs) > max_rows:
        raise ValueError(f"There are {len(inputs):,} inputs, and the limit is {max_rows:,}.")
    predictions = model.predict(map(clip_of, inputs) if "audio" in model.fields else inputs, **parameters)
    predictions = [{name: one[name] for name in one if name != "input"} for one in predictions]
    return predictions if several else predictions[0]


def make_app(folder: Path, max_bytes: int, max_rows: int, threads: int) -> FastAPI:
    script = runpy.run_path(str(folder / "predict.py"))
    model, cores = script["Model"](threads=threads), script.get("usable_cores", os.cpu_count)() or 1
    at_once = anyio.CapacityLimiter(max(1, cores // threads))
    app = FastAPI(openapi_url=None)

    @app.get("/health")
    async def health() -> Response:
        return reply({"task": model.settings["task"], "labels": model.labels})

    @app.post("/")
    async def predict(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():  # counted as it comes, since a client need not state its length
            body += chunk
            if len(body) > max_bytes:
                return reply({"error": f"The body is over the limit of {max_bytes:,} bytes."}, 413)
        try:
            return reply(await anyio.to_thread.run_sync(answer, model, bytes(body), max_rows, limiter=at_once))
        except ValueError as error:
            return reply({"error": str(error)}, 400)

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("export", type=Path, help="the folder that adapt-hf export wrote")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one")
    parser.add_argument("--max-bytes", type=int, default=1_000_000, help="of a request's body")
    parser.add_argument("--max-rows", type=int, default=1000, help="in a request")
    parser.add_argument("--threads", type=int, default=1, help="for each request; requests run side by side")
    args = parser.parse_args()
    if not (args.export / "predict.py").is_file():
        parser.error(f"{args.export} has no predict.py. Write an export with: adapt-hf export MODEL --output DIR")
    if min(args.max_bytes, args.max_rows, args.threads) < 1:
        parser.error("--max-bytes, --max-rows and --threads must be 1 or more")
    try:
        app = make_app(args.export, args.max_bytes, args.max_rows, args.threads)
    except ValueError as error:
        sys.exit(str(error))
    uvicorn.run(app, host=args.host, port=args.port, access_log=False)


if __name__ == "__main__":
    main()
