"""The form that every data set takes, whatever files it came from."""

import re
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from cefi.core.errors import CefiError
from cefi.core.storage import Array

Modality = Literal["image", "series", "vector", "text"]
DIMENSIONS = {"image": 4, "series": 3, "vector": 2, "text": 2}
MAX_WORDS = 512
UNKNOWN = -1  # in place of a label or a site
# Thai, Lao, Burmese, Khmer, kana and Chinese put no spaces between words: each sign is a word.
UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff"
# The vowel signs of Hebrew, Arabic and the Indic scripts, which are no `\w`.
_SIGNS = "".join(c for c in map(chr, range(0x591, 0x1A00)) if unicodedata.category(c)[0] == "M")
_WORD = re.compile(rf"(?:[^\W{UNSPACED}]+[{_SIGNS}]*)+|\w[{_SIGNS}]*")


@dataclass(frozen=True)
class Dataset:
    """Labelled samples, some of them marked as the test split.

    Attributes:
        inputs: images `[N, C, H, W]`, series `[N, C, T]`, vectors `[N, D]`, or text as word ids
            `[N, L]` from `hash_words`. NaN marks a missing value.
        labels: `[N]` indices into `class_names`.
        is_test: `[N]` booleans. Without them a seeded stratified test split is made.
        fine_labels: `[N]` sub-classes, for partitions that act within a class.
        groups: `[N]` ids, such as subjects, for the partition `natural`. A dev split does not cut
            through them, unless they are sites.
        notes: what the reader did to the data that the user should know.
        columns: the role of each of a table's columns, by its name.
        texts: the `N` texts themselves, for frozen text encoders.
        site_names: says that `groups` are sites, which have test rows too, and index these names.
        persons: `[N]` integers, the same for the samples of one person. No split cuts through one.
        is_unlabelled: `[N]` booleans, for samples that only the shared set may hold. Their labels
            must be -1, and their sites may be.
    """

    modality: Modality
    inputs: Array
    labels: Array
    class_names: Sequence[str]
    is_test: Array | None = None
    fine_labels: Array | None = None
    groups: Array | None = None
    notes: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    texts: Sequence[str] | None = None
    site_names: Sequence[str] = ()
    persons: Array | None = None
    is_unlabelled: Array | None = None

    def __post_init__(self) -> None:
        if self.inputs.ndim != DIMENSIONS.get(self.modality):
            raise CefiError(
                f"inputs of shape {self.inputs.shape} are not of the modality {self.modality!r}; "
                f"the numbers of dimensions are {DIMENSIONS}"
            )
        for name in ("labels", "is_test", "fine_labels", "groups", "persons", "is_unlabelled"):
            column = getattr(self, name)
            if column is not None and column.shape != (len(self.inputs),):
                raise CefiError(f"{len(self.inputs)} inputs, but {name} of shape {column.shape}")
        if self.texts is not None and len(self.texts) != len(self.inputs):
            raise CefiError(f"{len(self.inputs)} inputs, but {len(self.texts)} texts")
        classes = len(self.class_names)
        if classes < 2:
            raise CefiError(f"a data set needs at least two classes, not {list(self.class_names)}")
        is_labelled = np.ones(len(self.labels), bool)
        if self.is_unlabelled is not None:
            is_labelled = ~self.is_unlabelled.astype(bool)
        if not _are_indices(self.labels[is_labelled], classes):
            raise CefiError(f"labels must be integers from 0 to {classes - 1}")
        if (self.labels[~is_labelled] != UNKNOWN).any():
            raise CefiError(f"where is_unlabelled is true, labels must be {UNKNOWN}")
        sites = range(len(self.site_names))
        if sites and (self.groups is None or not np.isin(self.groups[is_labelled], sites).all()):
            raise CefiError(f"with site_names, groups must be integers from 0 to {sites[-1]}")
        if self.persons is not None and self.persons.dtype.kind not in "iu":
            raise CefiError(f"persons must be integers, not {self.persons.dtype}")
        if self.is_test is not None:
            self._check_test_split(self.is_test.astype(bool), is_labelled)

    def _check_test_split(self, is_test: Array, is_labelled: Array) -> None:
        if not is_labelled[is_test].all():
            raise CefiError("a test sample must have a label")
        if self.persons is not None:
            both = np.intersect1d(self.persons[is_test], self.persons[~is_test & is_labelled])
            if len(both):
                raise CefiError(f"person {both[0]} has both training and test samples")

    @classmethod
    def of_texts(
        cls, texts: Sequence[str], labels: Array, class_names: Sequence[str], **others: Any
    ) -> Self:
        """A data set of texts. Trained heads get their word ids, and frozen encoders the texts."""
        return cls("text", hash_words(texts), labels, class_names, texts=texts, **others)

    @property
    def sites(self) -> Array | None:
        return self.groups if self.site_names else None


def _are_indices(values: Array, count: int) -> bool:
    return values.dtype.kind in "iu" and bool(((values >= 0) & (values < count)).all())


def split_marks(train: int, test: int) -> Array:
    """`is_test` for training rows followed by test rows."""
    return np.arange(train + test) >= train


def hash_words(texts: Sequence[str]) -> Array:
    """Each text's first words as positive ids, padded with 0.

    An id depends on its word alone, so that no vocabulary spans the devices' private text.
    """
    rows = [_WORD.findall(text.casefold())[:MAX_WORDS] for text in texts]
    ids = np.zeros((len(rows), max([1, *map(len, rows)])), np.int32)
    for row, words in zip(ids, rows, strict=True):
        row[: len(words)] = [zlib.crc32(word.encode()) % (2**31 - 1) + 1 for word in words]
    return ids
