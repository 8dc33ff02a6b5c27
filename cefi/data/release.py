"""A publisher's files, packed or unpacked. Archives are read in memory and never extracted."""

import gzip
import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from pickle import UnpicklingError
from typing import IO, TypeVar

from cefi.core.errors import CefiError

T = TypeVar("T")
Member = tuple[str, Callable[[], bytes]]

_DAMAGE = (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, tarfile.TarError)
_REMEDY = "Put a whole copy in its place. If cefi downloaded it, delete it and run again."


class Release:
    """The wanted files of one data set, by their base names."""

    def __init__(self, files: Sequence[Path], wanted: Sequence[str]) -> None:
        self._files = files
        self._content: dict[str, tuple[str, bytes]] = {}
        for file in files:
            # An unpacked copy that is already read makes its archive redundant.
            if self._content and file.name.endswith((".tar.gz", ".zip")):
                continue
            try:
                for name, read in _members(file):
                    base = PurePosixPath(name).name.removesuffix(".gz").replace(".idx", "-idx")
                    if base in wanted and base not in self._content:
                        origin = str(file) if name == file.name else f"{file} ({name})"
                        self._content[base] = (origin, _unzipped(name, read()))
            except _DAMAGE as error:
                raise CefiError(f"{file} is damaged: {error}. {_REMEDY}") from error

    def __contains__(self, name: str) -> bool:
        return name in self._content

    def parse(self, name: str, parser: Callable[[bytes], T]) -> T:
        if name not in self._content:
            folder = self._files[0].parent if self._files else "data_dir"
            raise CefiError(f"{name} is missing: put the publisher's whole release in {folder}.")
        origin, content = self._content[name]
        try:
            return parser(content)
        except (*_DAMAGE, UnpicklingError, KeyError, IndexError) as error:
            raise CefiError(f"{origin} is damaged: {error}. {_REMEDY}") from error


def _unzipped(name: str, content: bytes) -> bytes:
    # Browsers unpack .gz files on saving, and keep the name.
    packed = name.endswith(".gz") and content.startswith(b"\x1f\x8b")
    return gzip.decompress(content) if packed else content


def _members(file: Path) -> Iterator[Member]:
    if file.suffix == ".zip":
        with file.open("rb") as stream:
            yield from _zip_members(stream)
    elif file.name.endswith(".tar.gz"):
        with tarfile.open(file) as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    yield member.name, content.read
    else:
        yield file.name, file.read_bytes


def _zip_members(stream: IO[bytes], nested: bool = False) -> Iterator[Member]:
    with zipfile.ZipFile(stream) as archive:
        for name in archive.namelist():
            if name.endswith(".zip") and not nested and "__MACOSX" not in name:
                yield from _zip_members(io.BytesIO(archive.read(name)), nested=True)
            else:
                with archive.open(name) as member:
                    yield name, member.read
