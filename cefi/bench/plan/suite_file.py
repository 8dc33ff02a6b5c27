"""Reading a suite's YAML, and remembering the line of every key."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from cefi.core.errors import CefiError
from cefi.core.validation import Place


def _text(path: Path) -> str:
    """UTF-8 needs no detector, and under --use-conda the Snakefile has none."""
    if b"\0" not in (content := path.read_bytes()):
        with suppress(UnicodeError):
            return content.decode("utf-8")
    from cefi.core.decoding import encoding_of

    return content.decode(encoding_of(content, path))


class SuiteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Place, int] = {}
        try:
            text = _text(path).strip("\ufeff\x1a")
            if root := yaml.compose(text, yaml.SafeLoader):
                self._index(root, ())
            self.content: dict[str, Any] = yaml.safe_load(text)
        except OSError as error:
            raise CefiError(f"cannot read {path}: {error.strerror}") from error
        except (yaml.YAMLError, RecursionError, UnicodeError) as error:
            raise CefiError(f"{path} is not valid YAML: {error}") from error
        if not isinstance(self.content, dict):
            raise CefiError(f"{path} holds no `key: value` lines; `cefi init DIR` writes a suite")

    def _index(self, node: yaml.Node, place: Place) -> None:
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self.lines[*place, index] = item.start_mark.line + 1
                self._index(item, (*place, index))
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                line, inner = key.start_mark.line + 1, (*place, str(key.value))
                if inner in self.lines:
                    raise CefiError(
                        f"{self.path}, line {line}: the key {key.value!r} "
                        f"is already given on line {self.lines[inner]}"
                    )
                self.lines[inner] = line
                self._index(value, inner)

    def depth(self, place: Place) -> int:
        """How many of the place's steps this file holds."""
        return next((n for n in range(len(place), 0, -1) if place[:n] in self.lines), 0)


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result
