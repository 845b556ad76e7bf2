"""A grounding model as it is stored: a configuration and named files."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from affordant.errors import InputError, ModelError, OutputError
from affordant.files import read_bytes, stamp
from affordant.runtime.folder import (
    DECODER_FILE,
    DETECTOR_FILE,
    ENCODER_FILE,
    GROUNDING_FILES,
    MAX_GRAPH_BYTES,
    NETWORK_FILE,
    ModelConfig,
    check_free,
    own_file,
    read_config,
    write_model,
)


@dataclass(frozen=True, eq=False)
class Bundle:
    config: ModelConfig
    files: Mapping[str, bytes] = field(repr=False)
    name: str  # what results and messages call it
    origin: Path | None = None  # the folder that it, or the model that it was made from, was read from

    @classmethod
    def read(cls, folder: Path, name: str | os.PathLike[str]) -> "Bundle":
        return cls(read_config(folder, ModelConfig), _StoredFiles(folder), os.fspath(name), folder.absolute())

    @cached_property
    def digest(self) -> str:
        """Differs for any two bundles that could give different results."""
        graphs = (NETWORK_FILE, DETECTOR_FILE, DECODER_FILE) if self.config.objects else (NETWORK_FILE,)
        return hashlib.sha256(ascii(self.config).encode() + b"".join(map(self.file, graphs))).hexdigest()

    @property
    def tuned_encoder(self) -> bytes | None:
        return self.file(ENCODER_FILE) if self.config.encoder and self.config.encoder.tuned else None

    def file(self, name: str) -> bytes:
        if name not in self.files:
            raise ModelError(f"{self.name}: has no {name}")
        return self.files[name]

    def in_memory(self) -> "Bundle":
        """A copy that needs no folder, for another machine."""
        return replace(self, files=dict(self.files))

    def save(self, folder: Path, overwrite: bool) -> None:
        self.check_destination(folder, overwrite)
        write_model(folder, self.config, dict(self.files))

    def check_destination(self, folder: Path, overwrite: bool) -> None:
        if self.origin and self.origin.exists() and folder.exists() and folder.samefile(self.origin):
            raise OutputError(
                f"{folder}: is the model being taught from, which is never changed; choose another folder"
            )
        check_free(folder, overwrite)


class _StoredFiles(Mapping[str, bytes]):
    """A folder's files, each read when it is first wanted: grounding needs only the network."""

    def __init__(self, folder: Path) -> None:
        paths = {name: own_file(folder, name).absolute() for name in GROUNDING_FILES}
        self._found = {name: (path, was) for name, path in paths.items() if (was := stamp(path))}
        self._read: dict[str, bytes] = {}

    def __getitem__(self, name: str) -> bytes:
        if name not in self._read:
            path, was = self._found[name]
            if stamp(path) != was:  # it would belong to another model than the files read so far
                raise ModelError(f"{path}: has changed since the model was loaded; load it again")
            try:
                self._read[name] = read_bytes(path, MAX_GRAPH_BYTES)
            except InputError as error:
                raise ModelError(str(error)) from error
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._found

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)
