"""The one way to ask the Hub about a file, and the messages for its errors. It needs no torch.

`hf_hub_download` and `snapshot_download` wait and retry for minutes while the Hub stalls, even with a cached copy.
"""

from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

from ..errors import AdaptError

# Seconds to wait for the Hub: briefly when a cached copy can stand in, longer when nothing can.
REFRESH_WAIT, DOWNLOAD_WAIT = 2, 15


def latest_commit(name: str, file: str, brief: bool, revision: str | None = None) -> str | None:
    """One request, with no retry. It raises the client's own error if the Hub lacks the file, refuses or stalls."""
    url = hf_hub_url(name, file, revision=revision)
    return get_hf_file_metadata(url, timeout=REFRESH_WAIT if brief else DOWNLOAD_WAIT).commit_hash


def cached_snapshot(name: str) -> Path | None:
    """The cache's folder for the model, if it has a config. The folder is named after its commit."""
    config = try_to_load_from_cache(name, "config.json")
    return Path(config).parent if isinstance(config, str) else None


def http_error(error: BaseException | None) -> HfHubHTTPError | None:
    """The Hub client's error, which transformers and uploads wrap in their own."""
    while error is not None and not isinstance(error, HfHubHTTPError):
        error = error.__cause__
    return error


def status_of(error: BaseException) -> int:
    return found.response.status_code if (found := http_error(error)) else 0


def failure_reason(error: BaseException) -> str:
    if (status := status_of(error)) == 429:
        return "the Hub has had too many requests from you (429). Wait a few minutes; `hf auth login` raises the limit."
    if status >= 500:
        return f"the Hub failed with status {status}. Try again later."
    return " ".join(str(error).split())[:300].rstrip(".") + "."


def hub_refusal(name: str, error: BaseException) -> AdaptError | None:
    """The message for a download that the Hub turned down although the model may exist."""
    if isinstance(http_error(error), GatedRepoError):
        return AdaptError(f"{name} is gated. Accept its terms on its page on the Hub, then run `hf auth login`.")
    busy = (status := status_of(error)) == 429 or status >= 500
    return AdaptError(f"Cannot download {name}: {failure_reason(error)}") if busy else None
