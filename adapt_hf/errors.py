"""The exceptions for a user's mistake."""

from collections.abc import Iterable

from .runtime.errors import AdaptError as AdaptError
from .runtime.errors import listed as listed


class UnusedOption(AdaptError):
    """Options that this method has no use for. `compare` leaves them to the methods that have."""

    def __init__(self, message: str, names: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.names = list(names)
