"""The sizes past which input is refused."""

from ..errors import AdaptError

MAX_ROW_CHARS = 1_000_000
# Of a longer row, a model that reads in windows reads this many tokens.
MAX_ROW_TOKENS = 32_768
MAX_JSON_CHARS = 100_000_000
MAX_MAIL_BYTES = 100_000_000
MAX_DEPTH = 64
MAX_CLASSES = 2_000


def row_too_long(source: str, place: str) -> AdaptError:
    return AdaptError(
        f"{source}, {place}: the row is longer than the limit of {MAX_ROW_CHARS:,} characters. "
        "Shorten it, or split it into several rows."
    )
