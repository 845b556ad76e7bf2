"""The models that a request can name: the served one, the shipped ones, and those saved in the workspace."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

import msgspec

from affordant.errors import ModelError, OutputError, UsageError
from affordant.files import sha256, stamp, subfolders
from affordant.grounding.few_shot.teach import Teacher
from affordant.grounding.predictor import Predictor
from affordant.runtime.bundle import Bundle
from affordant.runtime.folder import CONFIG_FILE, NETWORK_FILE, SHIPPED, ModelConfig, locate, read_config
from affordant.web.service import Service
from affordant.web.workspace.index import IndexFile, ModelEntry, portable
from affordant.workflows.model import GroundingModel

_KEPT_LOADED = 4


class ModelExistsError(OutputError):
    pass


@dataclass(frozen=True)
class Listed:
    name: str
    source: Literal["served", "shipped", "saved"]
    folder: Path | None  # None for the served one, which is loaded already


@dataclass
class _Loaded:
    model: GroundingModel
    find_base: Callable[[], Predictor]

    @cached_property
    def base(self) -> Predictor:
        return self.find_base()


class Models:
    def __init__(self, service: Service, workspace: Path, index: IndexFile) -> None:
        self._service, self._served, self._workspace, self._index = service, service.model, workspace, index
        self._load, self._lock = lru_cache(_KEPT_LOADED)(self._read), threading.Lock()
        self._last_saved: str | None = None

    def all(self) -> dict[str, Listed]:
        """By name. Where two share one, the saved model keeps it."""
        folder, entries = self._workspace / "models", self._index.read().models
        listed = [
            Listed(entries[each.name].name if each.name in entries else unquote(each.name), "saved", each)
            for each in (subfolders(folder) if folder.is_dir() else ())
            if (each / CONFIG_FILE).is_file()
        ]
        origin = self._served.predictor.bundle.origin
        if not any(map(self._is_served, listed)):
            listed.append(Listed(origin.resolve().name if origin else self._served.name, "served", None))
        listed += [Listed(name, "shipped", locate(name)) for name in SHIPPED if name != self._served.name]
        named: dict[str, Listed] = {}
        for each in listed:
            name = f"{each.name} ({each.source})" if each.name in named else each.name
            named[name] = replace(each, name=name)
        return named

    def first_choice(self) -> str:
        """What a new tab starts with: the model that was saved last in this run, or else the served one."""
        listed = self.all()
        served = next(name for name, each in listed.items() if self._is_served(each))
        return self._last_saved if self._last_saved in listed else served

    def config(self, listed: Listed) -> ModelConfig:
        return read_config(listed.folder, ModelConfig) if listed.folder else self._served.config

    def get(self, name: str | None) -> GroundingModel:
        model = self._loaded(name).model if name else self._served
        return self._service.grounder if model is self._served else model

    def base_of(self, name: str | None) -> Predictor:
        """The model without what this workspace taught it, so that deleted marks and actions are really gone."""
        return self._loaded(name or self.first_choice()).base

    def check_free(self, name: str, actions: set[str]) -> None:
        """Raises if a saved model has this name, and says which of its actions are not among the new one's."""
        if not ((folder := self._folder_for(name)) / CONFIG_FILE).exists():
            return
        try:
            teaching = read_config(folder, ModelConfig).teaching
        except ModelError:
            teaching = None
        lost = [each.action for each in (teaching.actions if teaching else ()) if each.action not in actions]
        loss = f" It was taught {', '.join(lost)}, which the new one is not." * bool(lost)
        raise ModelExistsError(f"There is a saved model called {name}.{loss}")

    def save(self, name: str, taught: Predictor, base: Predictor, overwrite: bool) -> Path:
        folder, kept_base = self._folder_for(name), _digest(base.bundle)[:16] if base.config.teaching else None
        if kept_base and not ((copy := self._workspace / "bases" / kept_base) / CONFIG_FILE).exists():
            base.bundle.save(copy, overwrite=False)
        with self._index.editing() as index:  # first, so that no model is ever there without its entry
            index.models[folder.name] = ModelEntry(name, _digest(taught.bundle), kept_base, self._entry(folder))
        with self._lock:  # a request must not find it half replaced
            replace(taught.bundle, origin=None).save(folder, overwrite)  # it may take the place of the one in use
        self._last_saved = name
        return folder

    def _folder_for(self, name: str) -> Path:
        saved = {each.name: each.folder for each in self.all().values() if each.source == "saved"}
        return saved.get(name) or self._workspace / "models" / portable(name)

    def _is_served(self, listed: Listed) -> bool:
        origin = self._served.predictor.bundle.origin
        return listed.folder is None or (origin is not None and listed.folder.resolve() == origin.resolve())

    def _loaded(self, name: str) -> _Loaded:
        with self._lock:
            if (listed := (known := self.all()).get(name)) is None:
                raise UsageError(f"no model is called {name!r}; there are: {', '.join(known)}")
            return self._load(listed, listed.folder and stamp(listed.folder / CONFIG_FILE))

    def _read(self, listed: Listed, version: object) -> _Loaded:
        model = GroundingModel(self._open(listed.folder, listed.name)) if listed.folder else self._served
        return _Loaded(model, lambda: self._base(listed, model.predictor))

    def _open(self, folder: Path, name: str) -> Predictor:
        """In memory, since its folder may be saved over."""
        return self._served.predictor.with_bundle(Bundle.read(folder, name).in_memory())

    def _base(self, listed: Listed, model: Predictor) -> Predictor:
        if listed.folder is None or listed.source != "saved" or (entry := self._entry(listed.folder)) is None:
            return model
        if entry.base is None:
            return Teacher(model).base
        copy = self._workspace / "bases" / portable(entry.base)
        return self._open(copy, listed.name) if copy.is_dir() else model

    def _entry(self, folder: Path) -> ModelEntry | None:
        """That of the model which is in the folder now."""
        entry, network = self._index.read().models.get(folder.name), folder / NETWORK_FILE
        digest = sha256(network) if network.is_file() else None
        found = (each for each in (entry, entry and entry.earlier) if each and each.network == digest)
        return next((msgspec.structs.replace(each, earlier=None) for each in found), None)


def _digest(bundle: Bundle) -> str:
    return hashlib.sha256(bundle.file(NETWORK_FILE)).hexdigest()
