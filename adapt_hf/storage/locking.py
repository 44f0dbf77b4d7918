"""One run at a time in an output folder. The system holds the lock, so it ends with the process, however that ends."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from accelerate.utils import get_cpu_distributed_information
from filelock import FileLock, Timeout

from ..errors import AdaptError

LOCK = ".adapt-hf-lock"
F = TypeVar("F", bound=Callable[..., Any])


def _tidy(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Leaves nothing behind, not even the folder if it was made for the lock and stayed empty."""
    with ExitStack() as stack:
        try:
            for new in [path for path in (*reversed(folder.parents), folder) if not path.exists()]:
                new.mkdir(exist_ok=True)
                stack.callback(_tidy, new.rmdir)
            stack.enter_context(FileLock(folder / LOCK, timeout=0))
        except Timeout:
            raise AdaptError(
                f"Another run is writing to {folder}. Wait for it, stop it, or give another --output."
            ) from None
        except OSError as error:
            raise AdaptError(f"Cannot write to {folder}: {error.strerror}. Give another --output.") from error
        stack.callback(_tidy, (folder / LOCK).unlink)  # while it is held, or it might be the next run's
        yield


def locking_output(function: F) -> F:
    """For a function of `data` and `output`. A launcher's first process, the one that writes, locks for them all."""

    @wraps(function)
    def with_lock(*args: Any, **options: Any) -> Any:
        output: Any = args[1] if len(args) > 1 else options.get("output")
        writes = output is not None and get_cpu_distributed_information().rank == 0
        with locked(Path(output).expanduser()) if writes else nullcontext():
            return function(*args, **options)

    return cast(F, with_lock)
