"""Whether a new fit does worse than what a member serves, on that member's own labelled rows."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import torch

from cefi.adapters import batches
from cefi.core.storage import Array
from cefi.member.store import Served

OWN_ROWS, SHARED_ROWS = 1000, 2000
MOST_LOSS, FEWEST_ROWS = 0.02, 1.5  # by both of which a fit must be below another, to be worse
# The own model has been trained on these rows, and a fit gives some of them up for other classes.
MOST_LOSS_TO_SOLO = 0.25

Ask = Callable[[Served, Any], Array]  # the names of the classes that a fit answers


@dataclass(frozen=True)
class Verdict:
    passes: bool
    text: str


def check(new: Served, live: Served | None, solo: Served, shared: Any, ask: Ask) -> Verdict:
    if live and shared is None and live.method.spec.sends_queries:
        live = None
    fits = {"it": new, **({"the live fit": live} if live else {}), "the own model": solo}
    if not new.device.data:
        return _without_labels(new, live, solo, shared, ask)
    inputs, labels = new.device.data
    step = ceil(len(labels) / OWN_ROWS)
    inputs, truth = batches.every(inputs, step), np.array(labels[::step])
    rows: slice | Array = slice(None)
    where = f"{len(truth):,} own rows"
    if any(fit.method.spec.sends_queries for fit in fits.values()):
        # Asking would show the rows to the peers, so the shared samples nearest to them stand in.
        own, inputs = inputs, batches.every(shared, ceil(batches.count(shared) / SHARED_ROWS))
        rows, where = _nearest(new, own, inputs), f"the shared samples nearest to {where}"
    scores = {name: float((ask(fit, inputs)[rows] == truth).mean()) for name, fit in fits.items()}
    loss = scores.get("the live fit", 0) - scores["it"]
    is_worse = loss > max(MOST_LOSS, FEWEST_ROWS / len(truth))
    # This also keeps many small losses from adding up.
    is_poor = scores["it"] < scores["the own model"] - MOST_LOSS_TO_SOLO and (not live or loss > 0)
    found = ", ".join(f"{name} has {score:.3f}" for name, score in scores.items())
    return Verdict(not (is_worse or is_poor), f"on {where}, {found}")


def _without_labels(
    new: Served, live: Served | None, solo: Served, shared: Any, ask: Ask
) -> Verdict:
    """Where the own model and the live fit agree, that stands for a label."""
    if live and shared is not None:
        inputs = batches.every(shared, ceil(batches.count(shared) / SHARED_ROWS))
        now, before, alone = (ask(fit, inputs) for fit in (new, live, solo))
        if (agree := before == alone).any():
            share = float((now == before)[agree].mean())
            text = f"with no own rows, it keeps {share:.3f} of the answers that the model backs"
            return Verdict(share >= 1 - MOST_LOSS_TO_SOLO, text)
    return Verdict(True, "not checked, since the device has no data")


def _nearest(fit: Served, own: Any, shared: Any) -> Array:
    rows, known = (fit.method.node.me.features(part) for part in (own, shared))
    variance = known.var(0)
    scale = (variance + 0.1 * variance.median()).clamp(min=1e-12).rsqrt() * (variance > 0)
    mean = known.mean(0)
    return torch.cdist((rows - mean) * scale, (known - mean) * scale).argmin(1).numpy()
