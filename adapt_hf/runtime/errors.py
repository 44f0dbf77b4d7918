"""The exception for a user's mistake."""

from collections.abc import Iterable


class AdaptError(ValueError):
    """Input or settings that cannot work. The message names the place, the cause and the cure.

    The command line prints it without a traceback and exits with status 2.
    """


def listed(items: Iterable[object], limit: int = 5) -> str:
    """The first few items for a message, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
