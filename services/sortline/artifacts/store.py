"""Model versions in a directory or at an fsspec URL, overlaid on the shipped versions.

<model>/<version>/manifest.json, model.onnx, card.md, ...
<model>/default.json
"""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import platformdirs

from sortline.core.errors import ErrorCode, SortlineError, redact_passwords
from sortline.core.storage import ObjectStorage
from sortline.schemas.manifest import FORMAT, GRAPH_FILES, NAME_PATTERN, FrozenModel, Manifest, Name

log = logging.getLogger(__name__)

SHIPPED_DIRECTORY = Path(__file__).with_name("shipped")
GRAPH_FILE = GRAPH_FILES["fp32"]
RESTORE_HINT = (
    "Restore it from a backup, or make another version the default with `promote --force`."
)


def compute_sha256(data: bytes) -> str:
    """Return the SHA-256 digest of `data` in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


class DefaultPointer(FrozenModel):
    """default.json: a model's default version and its previous defaults, oldest first."""

    version: Name
    previous: list[Name]


@dataclass(frozen=True)
class Artifact:
    """One published version."""

    manifest: Manifest
    digest: str  # of manifest.json
    storage: ObjectStorage

    def read(self, file: str) -> bytes:
        """Return a file of this version. Raises `corrupt_model` unless it matches its digest."""
        path = f"{self.manifest.name}/{self.manifest.version}/{file}"
        data = self.storage.read(path)
        if data is None or compute_sha256(data) != self.manifest.files.get(file):
            reason = "is missing" if data is None else "does not match its digest"
            raise _create_corrupt_model_error(path, reason)
        return data

    def check_promotable(self) -> None:
        """Raise if this version was trained on simulated data, or has a corrupt file."""
        if self.manifest.trained_on == "simulated":
            message = (
                f"{self.manifest.name} {self.manifest.version} was trained on simulated data, "
                "so it cannot be the default."
            )
            raise SortlineError(ErrorCode.SIMULATED_VERSION, message, 409)
        for file in self.manifest.files:
            self.read(file)


class ModelStore:
    """The versions at `url`, by default in the user's data directory, and the shipped ones."""

    def __init__(self, url: str | None = None) -> None:
        self._user_storage = ObjectStorage(
            url or str(platformdirs.user_data_path("sortline", False) / "models")
        )
        self._storages = (self._user_storage, ObjectStorage(str(SHIPPED_DIRECTORY)))
        self._is_explicit = bool(url)
        self._known_pointer_paths: set[str] = set()  # that were read from `_user_storage`

    def check_exists(self) -> None:
        """Raise `store_unavailable` if an explicit `url` does not exist."""
        if self._is_explicit and not self._user_storage.exists():
            raise self._create_unavailable_error("does not exist")

    def log_if_missing(self) -> None:
        """Log a mistyped or unmounted store without failing, since the first `train` creates it."""
        try:
            self.check_exists()
        except SortlineError as error:
            if error.__cause__:  # the storage failed, so the store may well exist
                raise
            log.error("%s Only the shipped versions are available.", error)

    def describe(self) -> str:
        """Return the store's URL and the names of its models, for a log message."""
        names = ", ".join(sorted(filter(_is_valid_name, self._user_storage.list_directories())))
        return f"{redact_passwords(self._user_storage.url)}, with {names or 'no models'}"

    def check_version_exists(self, name: str, version: str) -> None:
        """Raise `store_unavailable` if the manifest of a loaded version has disappeared."""
        path = f"{name}/{version}/manifest.json"
        if not any(storage.has_file(path) for storage in reversed(self._storages)):
            raise self._create_unavailable_error(f"no longer has {path}")

    def list_models(self, exclude: Collection[str] = ()) -> list[str]:
        """Return the sorted names of the models that have a version, except those in `exclude`."""
        names = {name for storage in self._storages for name in storage.list_directories()}
        return sorted(name for name in names.difference(exclude) if self._find_versions(name))

    def list_versions(self, name: str) -> list[str]:
        """Return the shipped versions, then the user's, oldest first. Raises `unknown_model`."""
        if versions := self._find_versions(name):
            return versions
        message = f"There is no model {name!r}. The models are: {', '.join(self.list_models())}."
        raise SortlineError(ErrorCode.UNKNOWN_MODEL, message, 404)

    def get_default_version(self, name: str) -> str | None:
        """Return the model's default version, or None if it has none."""
        history = self._read_history(name)
        return history[-1] if history else None

    def open(self, name: str, version: str | None = None) -> Artifact:
        """Return `version` of a model, or its default version.

        Raises:
            SortlineError: The model or version is unknown, the model has no default version, or
                the manifest is invalid.
        """
        versions = self.list_versions(name)
        version = version or self.get_default_version(name)
        if version is None:
            raise create_not_calibrated_error(name, versions)
        if version in versions:
            path = f"{name}/{version}/manifest.json"
            for storage in self._storages:
                if (data := storage.read(path)) is not None:
                    # The path overrides the manifest, so a version can be copied to a new name.
                    manifest = _parse_manifest(path, data).model_copy(
                        update={"name": name, "version": version}
                    )
                    return Artifact(manifest, compute_sha256(data), storage)
        message = f"{name} has no version {version!r}. Its versions are: {', '.join(versions)}."
        raise SortlineError(ErrorCode.UNKNOWN_VERSION, message, 404)

    def publish(
        self, manifest: Manifest, files: Mapping[str, bytes], version: str | None = None
    ) -> Artifact:
        """Add `files` as `version`, by default the next number. Writing the manifest commits it.

        Raises:
            SortlineError: A name is invalid, or `version` exists.
        """
        name = manifest.name
        for path_segment in name, version or "1", *files:
            if not _is_valid_name(path_segment):
                message = f"{path_segment!r} cannot name a model, a version or a file in a store."
                raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        version = self._reserve_version(name, version, files[GRAPH_FILE])
        for file in files.keys() - {GRAPH_FILE}:
            self._user_storage.write(f"{name}/{version}/{file}", files[file])
        digests = {file: compute_sha256(data) for file, data in sorted(files.items())}
        manifest = manifest.model_copy(update={"version": version, "files": digests})
        self._user_storage.write(
            f"{name}/{version}/manifest.json", manifest.model_dump_json(indent=1).encode() + b"\n"
        )
        return self.open(name, version)

    def set_default(self, name: str, version: str) -> None:
        """Make `version` the model's default. Raises as `open` and `check_promotable` do."""
        self.open(name, version).check_promotable()
        history = self._read_history(name)
        self._write_history(name, history if history[-1:] == [version] else [*history, version])

    def roll_back(self, name: str, verify: Callable[[Artifact], None] | None = None) -> str:
        """Restore the previous default version, unless `verify` raises, and return it."""
        versions = self.list_versions(name)
        history = [version for version in self._read_history(name)[:-1] if version in versions]
        if not history:
            message = f"{name} has no earlier default."
            raise SortlineError(ErrorCode.NOTHING_TO_ROLL_BACK, message, 409)
        previous_artifact = self.open(name, history[-1])
        previous_artifact.check_promotable()
        if verify:
            verify(previous_artifact)
        self._write_history(name, history)
        return history[-1]

    def _reserve_version(self, name: str, version: str | None, graph: bytes) -> str:
        """Create the graph file exclusively, so that concurrent publishers never collide."""
        directories = self._user_storage.list_directories(name)
        last_number = max(map(int, filter(str.isdecimal, directories)), default=0)
        for candidate in [version] if version else map(str, count(last_number + 1)):
            if self._user_storage.create(f"{name}/{candidate}/{GRAPH_FILE}", graph):
                return candidate
        message = f"{name} already has a version {version}, and versions are immutable."
        raise SortlineError(ErrorCode.VERSION_EXISTS, message, 409)

    def _find_versions(self, name: str) -> list[str]:
        if not _is_valid_name(name):
            return []
        versions = {
            version
            for storage in self._storages
            for version in storage.list_directories(name)
            if _is_valid_name(version) and storage.has_file(f"{name}/{version}/manifest.json")
        }
        return sorted(versions, key=lambda version: (version.isdigit(), len(version), version))

    def _read_history(self, name: str) -> list[str]:
        """Return every default version in order, ending with the current one."""
        path = f"{name}/default.json"
        for storage in self._storages if _is_valid_name(name) else ():
            if (data := storage.read(path)) is not None:
                try:
                    pointer = DefaultPointer.model_validate_json(data)
                except ValueError:
                    hint = "Delete it, then promote the version to serve."
                    raise _create_corrupt_model_error(path, "cannot be read", hint) from None
                if storage is self._user_storage:
                    self._known_pointer_paths.add(path)
                return [*pointer.previous, pointer.version]
            # No command deletes a pointer, so this is a storage outage, not a change of default.
            if path in self._known_pointer_paths:
                raise self._create_unavailable_error(f"no longer has {path}")
        return []

    def _write_history(self, name: str, history: list[str]) -> None:
        pointer = DefaultPointer(version=history[-1], previous=history[:-1])
        self._user_storage.write(f"{name}/default.json", pointer.model_dump_json().encode() + b"\n")

    def _create_unavailable_error(self, reason: str) -> SortlineError:
        message = f"The model store {self._user_storage.url} {reason}."
        return SortlineError(ErrorCode.STORE_UNAVAILABLE, message, 503)


def create_not_calibrated_error(name: str, versions: list[str]) -> SortlineError:
    """Return the error for a model that has `versions` but no default version."""
    hint = f"Train one on your own data: `sortline train {name} --data PATH`."
    if "demo" in versions:
        hint += " To try it on simulated data, ask for version=demo."
    return SortlineError(ErrorCode.NOT_CALIBRATED, f"{name} has no default version. {hint}", 409)


def _is_valid_name(text: str) -> bool:
    return re.fullmatch(NAME_PATTERN, text) is not None


def _parse_manifest(path: str, data: bytes) -> Manifest:
    try:
        if json.loads(data)["format"] > FORMAT:
            message = f"{path} was written by a newer Sortline. Upgrade this one to serve it."
            raise SortlineError(ErrorCode.NEWER_FORMAT, message, 503)
        return Manifest.model_validate_json(data)
    except (ValueError, KeyError, TypeError) as error:
        raise _create_corrupt_model_error(path, "is not a valid manifest") from error


def _create_corrupt_model_error(path: str, reason: str, hint: str = RESTORE_HINT) -> SortlineError:
    return SortlineError(ErrorCode.CORRUPT_MODEL, f"The model file {path} {reason}. {hint}", 503)
