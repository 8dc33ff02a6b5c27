"""Closed-form alignment of 10,000 samples in three views."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from cca_zoo.linear import GCCA
from numpy.typing import ArrayLike

from benchmarks.measure import timed, views
from benchmarks.views import Alignment, aligned
from cefi.bench.analysis.geometry import retrieval
from cefi.methods.catalogue import Settings
from cefi.methods.cefi.contrastive import Contrastive
from cefi.methods.cefi_strict.gcca import Gcca
from cefi.models.training import infer

ALL = views(11_000)
SHARED, HELD_OUT = [view[:10_000] for view in ALL], [view[10_000:] for view in ALL]


def _retrieval(found: Alignment) -> float:
    return retrieval([infer(*pair).numpy() for pair in zip(found.layers, HELD_OUT, strict=True)])


def against_equation_1(data_dir: Path) -> Iterator[str]:
    slow, (trained, many) = timed(lambda: aligned(Contrastive, SHARED, Settings()))
    fast, (solved, one) = timed(lambda: aligned(Gcca, SHARED, Settings()))
    yield f"1/{slow / fast:.0f} of the time ({fast:.2f} s against {slow:.0f} s)"
    less, more = one.total(), many.total()
    yield f"1/{more / less:.0f} of the bytes ({less:,} against {more:,})"
    yield f"held-out retrieval {_retrieval(solved):.3f} against {_retrieval(trained):.3f}"


def against_libraries(data_dir: Path) -> Iterator[str]:
    arrays: list[ArrayLike] = [view.numpy() for view in SHARED]
    fast, (ours, _) = timed(lambda: aligned(Gcca, SHARED, Settings()), 2)
    yield f"ours: {fast:.2f} s, held-out retrieval {_retrieval(ours):.3f}"
    models = {"cca-zoo's GCCA": GCCA(256)}
    if find_spec("mvlearn"):
        # Its MCCA does not run on current scikit-learn.
        embed = import_module("mvlearn.embed")
        models["mvlearn's GCCA"] = embed.GCCA(n_components=256, max_rank=True)
    else:
        yield "mvlearn is left out. It pins an old matplotlib, so: pip install --no-deps mvlearn"
    for name, model in models.items():
        slow, _ = timed(partial(model.fit, arrays))
        found = retrieval(list(model.transform([view.numpy() for view in HELD_OUT])))
        yield f"{slow / fast:.1f}x {name}, whose retrieval is {found:.3f}"
