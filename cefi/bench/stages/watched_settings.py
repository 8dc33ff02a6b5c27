"""Finding out which settings a user's method reads, since its spec need not say."""

from typing import Any

from cefi.methods.catalogue import Settings


def watched(settings: Settings) -> tuple[Settings, set[str]]:
    """A copy of the settings, and a set that gains the name of each group that is read from it."""
    groups, read = set(Settings.model_fields), set[str]()

    class Watched(Settings):
        def __getattribute__(self, name: str) -> Any:
            if name in groups:
                read.add(name)
            return super().__getattribute__(name)

        def model_dump(self, *, include: Any = None, **options: Any) -> dict[str, Any]:
            read.update(groups if include is None else include)
            return super().model_dump(include=include, **options)

    return Watched.model_construct(**vars(settings)), read
