"""Finding the level of an image folder that names sites or domains, as in `photo/dog/1.jpg`."""

import re
from collections import Counter
from pathlib import Path

from cefi.core.errors import CefiError
from cefi.data.own.labels import split_named, tidy
from cefi.data.spec import Folders

_WRAPPER = re.compile(r"(?i)images?|imgs?|data")
_DATED = re.compile(r"(19|20)\d\d\b")


def take_sites(
    files: list[Path], asked: Folders | None, notes: list[str]
) -> tuple[list[str], list[Path]]:
    """Each file's site, and its path without the site's folder; no sites if there are none."""
    levels = [_naming_levels(file) for file in files]
    pairs = [
        (file.parts[own[0]], file.parts[own[1]])
        for file, own in zip(files, levels, strict=True)
        if len(own) > 1
    ]
    if asked == "class" or not (asked or _recur(pairs, len(files))):
        return [], files
    site_is_first, sites, paths = asked != "class/site", [], []
    for file, own in zip(files, levels, strict=True):
        if len(own) < 2:
            raise CefiError(
                f"the folders name sites and classes, but {file} lacks one of the two. Move it "
                "into place, or away. If only the first level counts, give --folders class."
            )
        site, kind = own[:2] if site_is_first else (own[1], own[0])
        splits = [part for part in file.parts[: own[1]] if split_named(part)]
        sites.append(file.parts[site])
        paths.append(Path(*splits[:1], file.parts[kind], file.name))
    if not asked:
        notes.append(
            f"The folders are read as sites, such as {pairs[0][0]!r}, that each hold classes, such "
            f"as {pairs[0][1]!r}. If not, give --folders class/site, or --folders class."
        )
    return sites, paths


def _naming_levels(file: Path) -> list[int]:
    """The places of the folders above a file that name neither a split nor just `images`."""
    *above, last = file.parts[:-1] or ("",)
    places = [k for k, name in enumerate(above) if not _names_nothing(name)]
    # The last may be a class called `train`.
    return places + [len(above)] * (bool(last) and not _WRAPPER.fullmatch(last))


def _names_nothing(folder: str) -> bool:
    return bool(split_named(folder) or _WRAPPER.fullmatch(folder))


def _recur(pairs: list[tuple[str, str]], files: int) -> bool:
    """Whether most files lie in inner folders whose names recur in several outer ones."""
    sizes = Counter((outer, tidy(inner).casefold()) for outer, inner in pairs)
    holders = Counter(name for _, name in sizes if not (split_named(name) or _DATED.match(name)))
    recurring = {inner for inner, count in holders.items() if count > 1}
    covered = sum(size for (_, inner), size in sizes.items() if inner in recurring)
    return len(recurring) > 1 and covered > files / 2
