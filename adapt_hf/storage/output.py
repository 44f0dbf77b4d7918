"""The folder that a run writes: locked, checked before training, resumed from, and filled without harm to a model."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import wraps
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar, cast

from accelerate.utils import get_cpu_distributed_information
from filelock import FileLock, Timeout

from ..console import notice
from ..errors import AdaptError, listed
from .checkpoints import checkpoints_in, flush, remove_checkpoint
from .exports import EXPORT_FILES, is_export
from .files import CODE, TOKENIZER_FILES, allowed_files
from .identity import Identity
from .integrity import stored_config
from .loading import WEIGHT_FILES
from .migration import is_same_run, migrate_settings
from .resuming import MARKER, fault_of, read_marker

CONFIG = "config.json"
# Marks a folder while a run writes to it, so that what a kill leaves half-written is known to be ours to remove.
CLAIM = ".adapt-hf-running"
# Holds a whole new model while its files move into place.
READY = ".model-ready"
# The subfolder for the teacher of a run with unlabelled rows. It is removed when the run ends.
TEACHER = ".teacher"
# What an earlier model may have left that would be read in place of, or along with, a new model's files.
STALE = ("model*.safetensors*", "pytorch_model*.bin*", *TOKENIZER_FILES, "preprocessor_config.json")
LOCK = ".adapt-hf-lock"
F = TypeVar("F", bound=Callable[..., Any])


class OutputFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    def holds_model(self) -> bool:
        return any((self.path / name).exists() for name in (CONFIG, *WEIGHT_FILES))

    def whole_checkpoints(self) -> list[Path]:
        return [checkpoint for checkpoint in checkpoints_in(self.path) if (checkpoint / MARKER).exists()]

    def check(self, resume: bool, overwrite: bool) -> None:
        """Refuse a folder that cannot be written, or whose contents the user has not agreed to lose."""
        try:
            nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if folder.exists())
            with tempfile.TemporaryFile(dir=nearest) as probe:
                probe.write(b"probe")
        except OSError as error:
            raise AdaptError(f"Cannot write to {self.path}: {error.strerror}. Give another --output.") from error
        if overwrite:
            return
        if self.path.exists() and not (self.path / CLAIM).exists():
            others = [found for found in checkpoints_in(self.path) if not (found / MARKER).exists()]
            if others := others + ([] if self.holds_model() else allowed_files(self.path)):
                raise AdaptError(
                    f"{self.path} holds {listed(found.name for found in others)}, which training would replace. "
                    "Give another --output, or --overwrite."
                )
        if resume:
            return
        if self.holds_model():
            raise AdaptError(f"{self.path} already holds a model. Give another --output, or --overwrite to replace it.")
        if self.whole_checkpoints() or (self.path / TEACHER).exists():
            raise AdaptError(
                f"{self.path} holds an unfinished run. Give --resume to go on, or --overwrite to start anew."
            )

    def resume_point(self, run: Identity) -> Path | None:
        """The latest whole checkpoint. Refuses the checkpoints of another run."""
        if marker := read_marker(self.path / TEACHER):
            self.check_same_run(marker, run)
        for checkpoint in reversed(checkpoints_in(self.path)):
            if marker := read_marker(checkpoint):
                self.check_same_run(marker, run)
                if "scheduler.pt" not in marker["files"]:
                    raise AdaptError(
                        f"{checkpoint} was saved with save_only_model, so it cannot be resumed. Give --overwrite."
                    )
            if not (fault := fault_of(checkpoint)):
                return checkpoint
            notice(f"Passing over {checkpoint}, which is not whole: {fault}.")
        return None

    def check_same_run(self, marker: dict[str, Any], run: Identity) -> None:
        if changes := run.changes_from(Identity.of(marker)):
            raise AdaptError(
                f"Cannot resume {self.path} with other data or settings: {listed(changes, 3)}. "
                "Repeat the first command, or give --overwrite in place of --resume to start anew."
            )

    def stored_settings(self) -> dict[str, Any] | None:
        """The settings of the run that `resume` would continue, or else of the finished one."""
        for checkpoint in reversed([self.path / TEACHER, *self.whole_checkpoints()]):
            if marker := read_marker(checkpoint):
                return marker["settings"]
        for folder in (self.path / READY, self.path):
            with suppress(OSError, ValueError, KeyError):
                record = stored_config(folder)["adapt_hf"]
                return migrate_settings({"model": record["base_model"], **record["settings"]})
        return None

    def finished(self, run: Identity) -> bool:
        """Whether the folder holds the model of this same run."""
        with suppress(OSError, ValueError, KeyError):
            record = stored_config(self.path)["adapt_hf"]
            # A run that started from this folder, or was taught by it, has replaced what it read there.
            paths = {key: Path(run.options[key.removesuffix("_digest")]).expanduser() for key in run.digests}
            inputs = {key: value for key, value in run.digests.items() if paths[key].resolve() != self.path.resolve()}
            same_inputs = all(record.get("digests", {}).get(key, value) == value for key, value in inputs.items())
            return (record["fingerprint"] == run.fingerprint and same_inputs) or is_same_run(record, run)
        return False

    def labels(self) -> list[str]:
        """The labels of the run that `resume` would continue, if there is one."""
        for folder in reversed([self.path, *self.whole_checkpoints()]):
            with suppress(OSError, ValueError, KeyError):
                return list(stored_config(folder)["label2id"])
        return []

    def claim(self, resumed: Path | None) -> None:
        """Remove the checkpoints after the one that the run goes on from: all of them, for a new run."""
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / CLAIM).touch()
        for checkpoint in takewhile(lambda found: found != resumed, reversed(checkpoints_in(self.path))):
            remove_checkpoint(checkpoint)

    def claim_teacher(self, marker: dict[str, Any]) -> None:
        """Store the run's marker with the teacher, to identify the run until the student has a checkpoint."""
        (self.path / TEACHER).mkdir(exist_ok=True)
        (self.path / TEACHER / MARKER).write_text(json.dumps(marker, default=str))

    def drop_teacher(self) -> None:
        shutil.rmtree(self.path / TEACHER, ignore_errors=True)

    def release(self, keep_checkpoints: bool) -> None:
        self.drop_teacher()
        for checkpoint in checkpoints_in(self.path):
            if not (keep_checkpoints and (checkpoint / MARKER).exists()):
                remove_checkpoint(checkpoint)
        (self.path / CLAIM).unlink(missing_ok=True)

    @contextmanager
    def replacing_model(self) -> Iterator[Path]:
        """A folder to write a model or an export into. Its files move into place once all are on the disk."""
        draft = self.path / ".model-draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            yield draft
            flush(draft)
        except BaseException:
            shutil.rmtree(draft, ignore_errors=True)
            raise
        draft.rename(self.path / READY)
        self.finish_replacing()

    def finish_replacing(self) -> None:
        """Move a complete new model into place. Repeatable after a kill. No mixture loads, as the config goes last."""
        ready = self.path / READY
        if (ready / CONFIG).exists():
            if (self.path / CONFIG).exists():
                patterns = EXPORT_FILES if is_export(ready) else (*STALE, *CODE, CONFIG)
                for stale in [file for pattern in patterns for file in self.path.glob(pattern)]:
                    stale.unlink()
            for file in sorted(filter(Path.is_file, ready.rglob("*")), key=lambda file: file.name == CONFIG):
                (target := self.path / file.relative_to(ready)).parent.mkdir(exist_ok=True)
                file.replace(target)
        shutil.rmtree(ready, ignore_errors=True)

    @contextmanager
    def explaining_failed_writes(self, again: str = "run the same command with --resume") -> Iterator[None]:
        """safetensors, tokenizers, numpy and torch each report a failed write as an exception of their own."""
        try:
            yield
        except Exception as error:
            text = str(error).partition("\n")[0]
            signs = ("os error", "file write failed", "unexpected pos", "iostream error", " requested and ")
            if not (isinstance(error, OSError) and error.errno) and not any(sign in text for sign in signs):
                raise
            raise AdaptError(
                f"Cannot write to {self.path}: {text}. Any model that was there is unharmed. "
                f"Free some disk space, then {again}."
            ) from error


def _try_removing(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One run at a time in a folder. The lock ends with the process. A folder made for it is removed if still empty."""
    with ExitStack() as stack:
        try:
            for new in [path for path in (*reversed(folder.parents), folder) if not path.exists()]:
                new.mkdir(exist_ok=True)
                stack.callback(_try_removing, new.rmdir)
            stack.enter_context(FileLock(folder / LOCK, timeout=0))
        except Timeout:
            raise AdaptError(
                f"Another run is writing to {folder}. Wait for it, stop it, or give another --output."
            ) from None
        except OSError as error:
            raise AdaptError(f"Cannot write to {folder}: {error.strerror}. Give another --output.") from error
        stack.callback(_try_removing, (folder / LOCK).unlink)  # before the release, or it might be the next run's
        yield


def locking_output(function: F) -> F:
    """Decorates a function of `data` and `output`. Under a launcher only rank 0, which writes, takes the lock."""

    @wraps(function)
    def with_lock(*args: Any, **options: Any) -> Any:
        output: Any = args[1] if len(args) > 1 else options.get("output")
        if output is None:
            return function(*args, **options)
        if not isinstance(output, str | os.PathLike):
            raise AdaptError(
                f"output is a folder, and cannot be a {type(output).__name__}. For texts X and labels y, use "
                "adapt_hf.TextClassifier().fit(X, y)."
            )
        writes = get_cpu_distributed_information().rank == 0
        with locked(Path(output).expanduser()) if writes else nullcontext():
            return function(*args, **options)

    return cast(F, with_lock)
