"""Opening a language model, and asking it many things: side by side, and none of them twice."""

from collections.abc import Callable, Mapping, Sequence
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, Protocol

from ...console import notice, track
from ...data.cells import counted
from ...errors import AdaptError
from ...options import is_url
from ...storage.identity import digest
from . import cache
from .prompt import AS_DATA, Message, Refused, Reply, as_data, without_thoughts
from .served import ServedModel

MOST_FIRST_REFUSALS = 3


class LanguageModel(Protocol):
    """
    Attributes:
        name: For messages and the card.
        identity: What its cached answers are known by.
        workers: How many requests it takes at once.
    """

    name: str
    identity: list[str]
    workers: int

    @property
    def host(self) -> str | None:
        """Where the rows go, if they leave this process."""

    def complete(self, messages: Sequence[Message], most_tokens: int, schema: Any = None) -> Reply: ...


def is_language_model(teacher: str) -> bool:
    if is_url(teacher):
        return True
    from .local import follows_instructions

    return follows_instructions(teacher)


def open_language_model(teacher: str, teacher_model: str | None = None) -> LanguageModel:
    """`teacher` is a URL, with the name of its model if it has several, or a local model's folder or Hub id."""
    if is_url(teacher):
        return ServedModel(teacher, teacher_model)
    if not is_language_model(teacher):
        raise AdaptError(f"{teacher} follows no instructions. Give --teacher a chat model, Flan-T5 or a server's URL.")
    from .local import LocalModel

    return LocalModel(teacher)


def short_texts(
    model: LanguageModel, instruction: str, texts: Sequence[str], noun: str = "text", most_tokens: int = 24
) -> list[str | None]:
    """The model's one-line answer to the `instruction` about each text, or `None`. Messages call a text a `noun`."""

    def ask(text: str) -> Callable[[], str | None]:
        turns = [{"role": "system", "content": f"{instruction}\n{AS_DATA}"}, {"role": "user", "content": as_data(text)}]
        return lambda: " ".join(without_thoughts(model.complete(turns, most_tokens).text or "").split()) or None

    keys = [digest([model.identity, instruction, most_tokens, text]) for text in texts]
    found = cached_answers(model, dict(zip(keys, map(ask, texts), strict=True)), noun)
    return [found.get(key) for key in keys]


def cached_answers(model: LanguageModel, requests: Mapping[str, Callable[[], Any]], noun: str) -> dict[str, Any]:
    """What each request returns, by its key, unless it is refused. Each answer is cached as it comes."""
    found = cache.recall(requests)
    missing = [key for key in requests if key not in found]
    if model.host and missing:
        others = f" The answers about {len(found):,} more are in the cache." if found else ""
        notice(f"Sending {counted(len(missing), noun)} to {model.host}.{others}")

    refusals: list[Refused] = []

    def ask(key: str) -> None:
        try:
            found[key] = requests[key]()
            cache.remember({key: found[key]})
        except Refused as reason:
            refusals.append(reason)

    # Requests go one by one until the first answer, so that a wrong key or name costs few.
    description, cached = f"Asking {model.name} about {counted(len(missing), noun)}", len(found)
    while missing and len(found) == cached:
        ask(missing.pop(0))
        if not found and (len(refusals) == MOST_FIRST_REFUSALS or not missing):
            raise AdaptError(f"{model.name} refuses our requests: {refusals[0]}. Check its name, or give another.")
    try:
        _side_by_side(ask, missing, model.workers, description)
    except AdaptError as error:
        raise AdaptError(f"{error} The {counted(len(found), 'answer')} so far will not be asked for again.") from None
    if refusals:
        notice(f"{model.name} refused {counted(len(refusals), noun)}: {refusals[0]}.")
    return found


def _side_by_side(work: Callable[[str], None], keys: list[str], workers: int, description: str) -> None:
    """After an error, the requests under way are finished. After Ctrl-C they are not, which no executor allows."""
    if workers == 1:
        for key in track(keys, description):
            work(key)
        return
    waiting, stopped = iter(keys), Event()
    outcomes: SimpleQueue[Exception | None] = SimpleQueue()

    def worker() -> None:
        while not stopped.is_set() and (key := next(waiting, None)):
            try:
                work(key)
                outcomes.put(None)
            except Exception as error:
                stopped.set()
                outcomes.put(error)

    threads = [Thread(target=worker, daemon=True) for _ in keys[:workers]]
    try:
        for thread in threads:
            thread.start()
        for _ in track(keys, description):
            if error := outcomes.get():
                for thread in threads:
                    thread.join()
                raise error
    finally:
        stopped.set()
