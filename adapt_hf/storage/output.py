"""The folder that a run writes: claimed before training, resumed from, and filled without harm to a good model."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..console import notice
from ..errors import AdaptError, listed
from .checkpoints import checkpoints_in, flush, remove_checkpoint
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
# Within the folder, that of the teacher of a run with unlabelled rows, until the run is finished.
TEACHER = ".teacher"
# What an earlier model may have left that would be read in place of, or along with, a new model's files.
STALE = ("model*.safetensors*", "pytorch_model*.bin*", *TOKENIZER_FILES, "preprocessor_config.json")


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
        """Those of the run that `resume` would go on with, or else of the finished one."""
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
        """Those of the run that `resume` would go on with, if there is one."""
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
        """Until the student has a checkpoint, this says which run is under way."""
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
        """A folder to write the model into. Its files move into place only once all of them are on the disk."""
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
        """Move a whole new model into place. Can be repeated after a kill; with the config last, no mixture loads."""
        ready = self.path / READY
        if (ready / CONFIG).exists():
            if (self.path / CONFIG).exists():
                for stale in [file for pattern in STALE + CODE for file in self.path.glob(pattern)]:
                    stale.unlink()
                (self.path / CONFIG).unlink()
            for file in sorted(ready.iterdir(), key=lambda file: file.name == CONFIG):
                file.replace(self.path / file.name)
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
