import socket
import time
from types import SimpleNamespace

import huggingface_hub
import pytest
import transformers.utils.hub
from huggingface_hub import constants

from adapt_hf import fit
from tests.storage import kinds
from tests.storage.loopback import WRITER, LoopbackHub


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path_factory):
    """Points the real client at a Hub on this machine, with a token that may write. No other address can be reached."""
    server, home = LoopbackHub(), tmp_path_factory.mktemp("hf-home")
    resolve = socket.getaddrinfo

    def only_loopback(host, port, *args, **kwargs):
        if (host, port) != server.server_address:
            pytest.fail(f"A test tried to reach {host}:{port}.")
        return resolve(host, port, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name, value in {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_TOKEN_PATH": str(home / "token"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_XET": True,
    }.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
    monkeypatch.setattr(transformers.utils.hub, "_hf_api", None)
    no_pauses = SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None})
    monkeypatch.setattr(huggingface_hub.utils._http, "time", no_pauses)
    monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
    monkeypatch.setenv("HF_TOKEN", WRITER)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A function from a kind of model (and a method) to a run that `fit` saved. Do not change its folder."""
    runs = {}

    def train(kind, method="auto"):
        if (kind, method) not in runs:
            folder = tmp_path_factory.mktemp(kind)
            data, encoder = kinds.data_and_encoder(kind, folder)
            run = fit(data, folder / "model", model=encoder, method=method, eval=data, allow_seen=True, max_steps=3)
            runs[kind, method] = SimpleNamespace(run=run, folder=folder / "model", data=data)
        return runs[kind, method]

    return train
