"""Saved models: a zip of `model.json` and NumPy arrays. Reading one runs no code from the file."""

import dataclasses
import importlib
import io
import json
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from dynrisk.errors import InputError
from dynrisk.io.migrations import migrated
from dynrisk.io.migrations.saved import Saved, transformed

FORMAT_VERSION = 3
MOST_BYTES = 2**30
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

# The only classes that a file can name. Their names and fields are the format: changing one needs a new
# FORMAT_VERSION and a step in `migrations`.
_HOMES = {
    "Layout": "cohort.layout",
    "Inputs": "cohort.inputs",
    "Reading": "cohort.readings",
    "Design": "formulas.design",
    "Marker": "markers.marker",
    "Path": "markers.path",
    "Trajectory": "markers.trajectory",
    "Feature": "markers.association",
    "Association": "markers.association",
    "Hazard": "joint.links",
    "Ceilings": "joint.ceilings",
    "Baseline": "joint.baseline",
    "Strata": "formulas.strata",
    "MixedFit": "markers.mixed",
    "JointModel": "joint.model",
    "Structure": "joint.structure",
    "Priors": "joint.priors",
    "Truth": "joint.truth",
    "Fit": "joint.fit",
    "Posterior": "joint.posterior",
    "Evidence": "joint.evidence",
    "ModelAverage": "selection.average",
    "Pooled": "selection.pooling",
    "StackFit": "scoring.stack_fit",
    "OptimalSchedule": "scheduling.optimal",
    "LandmarkFit": "landmark.fit",
    "AtLandmark": "landmark.fit",
    "Features": "landmark.features",
    "CoxCell": "landmark.cells",
    "PseudoValueCell": "landmark.cells",
    "PiecewiseCell": "landmark.piecewise",
    "Breslow": "landmark.baseline",
    "Phases": "landmark.baseline",
    "SupermodelFit": "landmark.supermodel_fit",
    "Polynomials": "landmark.supermodel_fit",
}


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path that replaces `path` once the block has finished writing it.

    A file that is replaced keeps its permissions, and until then only the writer can read what will replace it.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():  # such as /dev/stdout, which must not be replaced
            yield Path(path)
            return
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        if target.is_file():
            _copy_permissions(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def _copy_permissions(old: Path, new: Path) -> None:
    """The owner, group, mode and access list. Where the group cannot be kept, the new file stays private."""
    before = old.stat()
    if hasattr(os, "chown"):
        for owner, group in (-1, before.st_gid), (before.st_uid, -1):
            with suppress(OSError):
                os.chown(new, owner, group)
    if new.stat().st_gid == before.st_gid:
        with suppress(PermissionError):  # some shared drives have no permissions to set
            shutil.copystat(old, new)
        os.utime(new)


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if hasattr(value, "summarised"):  # in memory it holds more than a file may
        value = value.summarised()
    if dataclasses.is_dataclass(value):
        if type(value).__module__ != f"dynrisk.{_HOMES.get(type(value).__name__)}":
            raise InputError(f"A {type(value).__name__} cannot be saved, since dynrisk.load could not open it.")
        fields = {f.name: _encode(getattr(value, f.name), arrays) for f in dataclasses.fields(value)}
        return {"class": type(value).__name__, "fields": fields}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, dict):
        return {"dict": [[_encode(key, arrays), _encode(item, arrays)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case {"class": name, "fields": fields}:
            return Saved(name, {key: _decode(item, archive) for key, item in fields.items()})
        case {"array": number}:
            # Read whole, as zipfile checks a member's checksum only at its end.
            return np.lib.format.read_array(io.BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)
        case {"dict": pairs}:
            return dict(_decode(pairs, archive))
        case {"tuple": items}:
            return tuple(_decode(items, archive))
        case {"float": text}:
            return float(text)
        case list():
            return [_decode(item, archive) for item in value]
    return value


def _built(saved: Saved) -> Any:
    return getattr(importlib.import_module(f"dynrisk.{_HOMES[saved.kind]}"), saved.kind)(**saved.fields)


def save(model: object, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. An existing file is replaced only by a complete one."""
    arrays: list[np.ndarray] = []
    document = {"format": "dynrisk", "version": FORMAT_VERSION, "model": _encode(model, arrays)}
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        # A bare ZipInfo has a fixed date, so that equal models give equal bytes.
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(document, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model written by its `save` method, in this or any earlier release.

    Parameters
    ----------
    path
        The file. Opening it runs no code that it holds.

    Returns
    -------
    The fitted model, average, stack or schedule that was saved.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "model.dynrisk"
    >>> fit.save(path)
    >>> dr.load(path).aic == fit.aic
    True
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.compress_type not in _METHODS for member in archive.infolist()):
                raise ValueError("it is compressed in an unknown way")
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than {MOST_BYTES:,} bytes")
            document = json.loads(archive.read("model.json"))
            version = document["version"]
            model = None
            if version <= FORMAT_VERSION:
                model = transformed(migrated(_decode(document["model"], archive), version), _built)
                if not hasattr(model, "save"):
                    raise ValueError("it holds no fitted model")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RuntimeError,
        MemoryError,
    ) as error:
        raise InputError(f"{path} is damaged, or is not a dynrisk model ({error}).") from None
    if model is None:
        raise InputError(
            f"{path} has format version {version}, newer than {FORMAT_VERSION}. Upgrade dynrisk to open it."
        )
    return model
