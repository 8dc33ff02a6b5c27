"""Tells persons from rows, since a table may hold many visits of one patient."""

import re

import numpy as np
import pandas as pd

from cefi.adapters.made_up.columns import Column, kind_of
from cefi.core.storage import Array
from cefi.methods.common.additive import FEWEST_RECORDS

MOST_WORDS = 20  # of a category; a column of more could as well be of names
_WHO = "patient|pat|pt|person|subject|participant|customer|client|user|member|employee|student"
_NAME = "(first|last|full|given|family|middle|sur|fore)?name"
_CONTACT = "(e?mail|(tele|cell|mobile|home)?phone|tel|mobile|(street|home)?address)(address)?"
_NUMBER = "id|uuid|number|num|nbr|no|nr|key|code"
_REGISTER = "ssn|mrn|nhs|passport|iban|socialsecurity|medicalrecord"
PERSONAL_NAME = re.compile(
    rf"(({_WHO})s?)?({_NAME}|{_CONTACT}|{_REGISTER})({_NUMBER})?|({_WHO})({_NUMBER})?|id|uuid"
)
# An e-mail address, a UUID, or seven digits and more, as of a telephone.
PERSONAL_VALUE = re.compile(r"\S+@\S+\.\S+|[\da-f]{8}-[\da-f-]{27}|\+?([ ()./-]*\d){7,}", re.I)
DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*")
YES_OR_NO = {"0", "1", "0.0", "1.0", "y", "n", "yes", "no", "true", "false"}  # as `phone` may be
SAMPLED = 100  # values of a column, whose form is looked at


class Persons:
    """Attributes:
    columns: those that say, or may say, who a row is of. None of their values crosses.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        words = [name for name in map(str, table) if kind_of(table[name]) == "words"]
        naming = [
            name
            for name in map(str, table)
            if _is_personal(table[name]) or (name in words and _fixes_a_trait(table, name))
        ]
        self.columns = {*naming, *(name for name in words if table[name].nunique() > MOST_WORDS)}
        # A few ids or telephone numbers may be those of wards, unless the name says otherwise.
        self._persons = [
            _numbered(table[name])
            for name in naming
            if table[name].nunique() >= FEWEST_RECORDS or re.match(_WHO, name.lower())
        ]

    def are_many(self, rows: Array) -> bool:
        """Whether these row numbers are of enough persons, none of whom has most of them."""
        if len(rows) < FEWEST_RECORDS:
            return False
        for persons in self._persons:
            visits = np.unique(persons[rows], return_counts=True)[1]
            if len(visits) < FEWEST_RECORDS or visits.max() > len(rows) / 2:
                return False
        return True


def _numbered(values: Column) -> Array:
    """A row that names nobody is a person of its own."""
    numbers = values.factorize()[0]
    return np.where((numbers < 0) | values.isin([""]), -1 - np.arange(len(values)), numbers)


def _is_personal(values: Column) -> bool:
    """By the column's name, or by the form of its values."""
    distinct, kind = values.dropna().drop_duplicates(), kind_of(values)
    if PERSONAL_NAME.fullmatch(re.sub(r"[\W_]", "", str(values.name).lower())):
        return not {str(value).lower() for value in distinct[:SAMPLED]} <= YES_OR_NO
    if kind == "times" or distinct.empty or (kind == "numbers" and not distinct.min() >= 1e6):
        return False
    texts = [str(value).removesuffix(".0") for value in distinct[:SAMPLED]]
    if kind == "numbers":  # amounts of money differ in length, or are round
        is_regular = len(set(map(len, texts))) == 1 and not all(t.endswith("00") for t in texts)
        return is_regular and len(texts) > 1 and all(text.isdigit() for text in texts)
    found = [PERSONAL_VALUE.fullmatch(text) and not DATE.fullmatch(text) for text in texts]
    return sum(map(bool, found)) > len(texts) / 2


def _fixes_a_trait(table: pd.DataFrame, name: str) -> bool:
    """Whether each word comes with a number of its own, as a name does with an age."""
    persons = table[name].nunique()
    if not FEWEST_RECORDS <= persons <= len(table) / 2:
        return False
    numbers = table.select_dtypes("number")
    distinct = numbers.nunique()
    is_fixed = numbers.groupby(table[name].factorize()[0]).nunique().max() <= 1
    is_rank = (numbers.max() <= persons) & (numbers % 1 == 0).all()  # the category's own number
    return bool((is_fixed & ~is_rank & (distinct >= max(FEWEST_RECORDS, persons / 4))).any())
