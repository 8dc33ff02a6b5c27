"""Files that are whole or absent: written beside the target, then renamed. No pickle."""

import json
import os
import secrets
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from cefi.core.errors import CefiError

Array = NDArray[Any]


@contextmanager
def writing(path: Path, is_private: bool = False) -> Iterator[IO[bytes]]:
    """Opens a file that takes the target's place once it is whole. A private one is its owner's."""
    writer = f".{secrets.token_hex(4)}" if is_private else ""
    partial, mode = path.with_name(f".{path.name}{writer}.partial"), 0o600 if is_private else 0o666
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise CefiError(
            f"cannot write {path}: {error.strerror or error}. "
            "Free some space or fix the permissions, then run the same command again."
        ) from error
    finally:
        if partial.parent.is_dir():
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: object, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def write_arrays(path: Path, arrays: Mapping[str, Any], compress: bool = False) -> None:
    save = np.savez_compressed if compress else np.savez
    with writing(path) as file:
        save(file, **arrays)


def damaged(path: Path, error: Exception) -> CefiError:
    return CefiError(
        f"{path} is missing or damaged ({error}). "
        f"Delete the folder {path.parent} and run again to rebuild it."
    )


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(path, error) from error


def read_arrays(path: Path, *names: str) -> dict[str, Array]:
    """The named arrays of an `.npz`, or all of them. The format's CRC reveals damage."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return {name: archive[name] for name in names or archive.files}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise damaged(path, error) from error


def read_array(path: Path, name: str) -> Array:
    return read_arrays(path, name)[name]
