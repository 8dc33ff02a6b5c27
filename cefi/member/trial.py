"""Tries a new fit on what a member holds, and gathers the evidence for the check."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from cefi.adapters import batches
from cefi.answering.prediction import Prediction
from cefi.api.origin import FAR_OUT
from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.core.thinning import thinned
from cefi.member.checking import LIVE, OWN_MODEL, Changes, Comparison, Evidence
from cefi.member.own_rows import LeftOut, Rows, as_if_unseen, nearest
from cefi.member.store import Served

MOST_ROWS = 2000  # that a check asks about, of the own rows and of the shared set
Ask = Callable[[Served, Any], Prediction]
log = logging.getLogger("cefi")


@dataclass(frozen=True)
class Questions:
    """What is asked in order to learn the answers to own rows.

    Attributes:
        places: for each own row, the place in `inputs` whose answer counts for it.
    """

    name: str
    inputs: Any
    places: Array
    labels: Array
    is_fair: bool


@dataclass
class Trial:
    """Sets a new fit against the live one, if there is one, and against the member's own model.

    Attributes:
        shared: the shared set, if the member has one.
        made_up: otherwise, the rows that the members have made up for the new fit.
        leavers: the live fit's members that the operator has since taken off the list.
        ask: gives a fit's answers. Under some methods, that shows the queries to the peers.
    """

    new: Served
    live: Served | None
    shared: Any
    made_up: Any
    leavers: Collection[str]
    ask: Ask

    def evidence(self) -> Evidence:
        new, live, rows = self.new, self.live, Rows.of(self.new.device)
        found = Evidence(hedges=new.method.spec.hedges)
        if not rows:
            found = replace(found, gaps=["the member has no labelled rows to try it on"])
        elif new.device.has_model:
            found = replace(found, against_own_model=self._against_own_model(rows))
        elif not live:
            found = replace(found, gaps=["the member has no model and no live fit to compare with"])
        if not live:
            return found
        found = replace(found, lost_classes=set(live.classes) - set(new.classes))
        if self.leavers:  # the new fit is meant to know less
            return replace(found, gaps=[*found.gaps, f"it goes on without {sorted(self.leavers)}"])
        if self.shared is None and self.made_up is None:
            raise CefiError("its made-up rows were lost in a restart, so fit again")
        if self.shared is not None or not live.method.spec.sends_queries:
            try:
                return self._with_live(found, live, rows)
            except CefiError as error:  # as when a retrained model reads other columns
                log.warning("the live fit cannot answer the new one's rows: %s", error)
        return replace(found, gaps=[*found.gaps, "the live fit cannot answer its rows"])

    def _with_live(self, found: Evidence, live: Served, rows: Rows | None) -> Evidence:
        comparison = self._against_live(live, rows) if rows else None
        if rows and not comparison:
            found = replace(found, gaps=["the live fit cannot leave the own rows out"])
        is_join = set(live.stored.members) < set(self.new.stored.members)
        return replace(
            found,
            against_live=comparison,
            on_earlier_rows=self._on_earlier_rows(live, rows) if rows else None,
            changes=self._changes(live),
            is_join=is_join,
        )

    def _against_live(self, live: Served, rows: Rows) -> Comparison | None:
        if not self._left_out or live.method.spec.sends_queries:
            asked = self._questions(rows, self.new, live)
            new, old = (
                self._answers(fit, asked.inputs).iloc[asked.places] for fit in (self.new, live)
            )
            return Comparison(LIVE, asked.name, asked.labels, new, old, asked.is_fair)
        rows, new = self._left_out.rows, self._left_out.probabilities
        old = as_if_unseen(live, rows, self._answers(live, rows.inputs))
        is_kept = old.notna().all(axis=1).to_numpy()
        if is_kept.mean() < 0.5:
            return None
        name = self._left_out_name(is_kept.sum())
        return Comparison(LIVE, name, rows.labels[is_kept], new[is_kept], old[is_kept], True)

    def _on_earlier_rows(self, live: Served, rows: Rows) -> Comparison | None:
        """Compares them on the live fit's rows, since wrong labels would vouch for themselves."""
        earlier = Rows.of(live.device)
        if not earlier or set(earlier.keys()) <= set(rows.keys()):
            return None
        if self.new.method.spec.sends_queries or not (old := LeftOut.of(live)):
            return None
        try:
            new = as_if_unseen(self.new, old.rows, self._answers(self.new, old.rows.inputs))
        except CefiError as error:  # as when the retrained model reads further columns
            log.warning("the new fit cannot answer the live one's rows: %s", error)
            return None
        if not (is_kept := new.notna().all(axis=1).to_numpy()).any():
            return None
        name, labels = f"{is_kept.sum():,} earlier rows", old.rows.labels[is_kept]
        return Comparison(LIVE, name, labels, new[is_kept], old.probabilities[is_kept], True)

    def _against_own_model(self, rows: Rows) -> Comparison:
        me, left_out = self.new.method.node.me, self._left_out
        if left_out and (unseen := me.unseen()):
            own, labels = self._own_answers(unseen.logits[left_out.places]), left_out.rows.labels
            name = self._left_out_name(len(labels))
            return Comparison(OWN_MODEL, name, labels, left_out.probabilities, own, True)
        asked = self._questions(rows, self.new)
        new = self._answers(self.new, asked.inputs).iloc[asked.places]
        own = self._own_answers(me.logits(asked.inputs)).iloc[asked.places]
        return Comparison(OWN_MODEL, asked.name, asked.labels, new, own, asked.is_fair)

    def _changes(self, live: Served) -> Changes | None:
        """Compares the two fits on the samples that are not far out for the live one."""
        before = self.ask(live, self._samples)
        is_familiar = before.familiarity >= FAR_OUT
        if not is_familiar.any():
            return None
        old = pd.DataFrame(before.probabilities, columns=live.classes)[is_familiar]
        new = self._answers(self.new, self._samples)[is_familiar]
        name = "the made-up rows" if self.shared is None else "the shared set"
        return Changes.between(name, old, new)

    def _questions(self, rows: Rows, *fits: Served) -> Questions:
        """The own rows; or, if asking would show them to peers, the nearest shared samples."""
        rows = rows.at(thinned(np.arange(len(rows.labels)), MOST_ROWS))
        is_held_out = bool(self.new.device.held_out)
        name = f"{len(rows.labels):,} {'held-out' if is_held_out else 'training'} rows"
        if not any(fit.method.spec.sends_queries for fit in fits):
            return Questions(
                name, rows.inputs, np.arange(len(rows.labels)), rows.labels, is_held_out
            )
        places = nearest(self.new, rows.inputs, self._samples)
        name = f"the shared samples nearest to {name}"
        return Questions(name, self._samples, places, rows.labels, is_fair=False)

    @cached_property
    def _samples(self) -> Any:
        samples = self.made_up if self.shared is None else self.shared
        places = thinned(np.arange(batches.count(samples)), MOST_ROWS)
        return batches.picked(samples, places.tolist())

    @cached_property
    def _left_out(self) -> LeftOut | None:
        return LeftOut.of(self.new)

    def _left_out_name(self, count: int) -> str:
        if self.new.device.held_out:
            return f"{count:,} held-out rows"
        if self.new.device.has_model and not self.new.method.node.me.unseen():
            return f"{count:,} own rows, left out of the fit but not of the model's training"
        return f"{count:,} own rows, left out in turn"

    def _answers(self, fit: Served, inputs: Any) -> pd.DataFrame:
        return pd.DataFrame(self.ask(fit, inputs).probabilities, columns=fit.classes)

    def _own_answers(self, logits: Tensor) -> pd.DataFrame:
        probabilities = logits.double().softmax(1).numpy(force=True)
        return pd.DataFrame(probabilities, columns=self.new.device.class_names)
