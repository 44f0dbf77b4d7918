"""The exception for a user's mistake."""

import re
from collections.abc import Iterable

# Quoted text and whole commands are passed over. A flag's value is a number, a placeholder or one of these words.
_FLAG = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|adapt-hf [a-z]+ (?:[^.,]|[.,]\S)*|"""
    r"""(?<![^\s(`])--(?!text(?!-)|help)(?P<name>[a-z][\w-]*)"""
    r"""(?: (?P<value>""|"[^"]*"|\d+(?:\.\d+)?(?!\w)|[A-Z]+\b|a,b,c|"""
    r"""(?:multilabel|regression|tagging|text|finetune|best|none|skip|synonyms|utf-16-le)\b))?"""
)
_SWITCHES = {"abstain", "add_classes", "allow_seen", "bf16", "calibrate", "int8", "no_header", "overwrite"}
_SWITCHES |= {"push_to_hub", "random", "resume"}


def _as_keyword(found: re.Match[str]) -> str:
    if not found["name"]:
        return found[0]
    name, value = found["name"].replace("-", "_"), found["value"]
    if name in _SWITCHES or name.startswith("no_"):
        return (f"{name}=True" if name in _SWITCHES else f"{name[3:]}=False") + (f" {value}" if value else "")
    return name if not value else f'{name}="{value}"' if value[0].islower() else f"{name}={value}"


class AdaptError(ValueError):
    """Input or settings that cannot work. The message names the place, the cause and the cure.

    The command line prints it without a traceback and exits with status 2. Messages are written with flags, and
    outside a command line they show the keywords that stand for those.
    """

    shows_flags = False

    def __str__(self) -> str:
        return super().__str__() if AdaptError.shows_flags else _FLAG.sub(_as_keyword, super().__str__())


def listed(items: Iterable[object], limit: int = 5) -> str:
    """The first few items for a message, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
