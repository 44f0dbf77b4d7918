"""Saves these files beside a config, so that `trust_remote_code=True` loads the model without adapt-hf."""

import inspect
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from transformers.dynamic_module_utils import get_relative_import_files


def source_files(classes: Iterable[type]) -> set[Path]:
    own = [inspect.getfile(cls) for cls in classes]
    return {Path(file) for module in own for file in (module, *get_relative_import_files(module))}


class ShipsCode:
    """A base of our configs, which every way of saving a model saves."""

    #: What each Auto class loads. Empty in a copy that runs as remote code, whose files transformers saves itself.
    auto_classes: ClassVar[dict[str, type]] = {}
    encoder_config: Any

    def save_pretrained(self, save_directory: str | Path, *args: Any, **kwargs: Any) -> None:
        self.encoder_config.name_or_path = ""  # transformers drops only the outer config's local path
        if self.auto_classes:
            self.auto_map = {
                auto: f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}" for auto, cls in self.auto_classes.items()
            }
            Path(save_directory).mkdir(parents=True, exist_ok=True)
            for file in source_files(self.auto_classes.values()):
                shutil.copyfile(file, Path(save_directory, file.name))
        super().save_pretrained(save_directory, *args, **kwargs)  # type: ignore[misc]
