"""The workflow's files: beside the package in a checkout, inside it in a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def bundled(relative: str) -> Path:
    packed = PACKAGE / "bundled"
    return (packed if packed.is_dir() else PACKAGE.parent) / relative
