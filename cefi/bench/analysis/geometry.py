"""How well the devices' views of the same samples `[N, D_k]` agree (Figs. 6 and 12)."""

from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from cefi.core.storage import Array


def padded(views: Sequence[Array]) -> list[Array]:
    """Views of unequal widths in one space, with zeros for the coordinates that a view lacks."""
    width = max(view.shape[1] for view in views)
    return [np.pad(view, ((0, 0), (0, width - view.shape[1]))) for view in views]


def retrieval(views: Sequence[Array]) -> float:
    """How often a sample's nearest neighbour (cosine) in another device's view is itself."""
    units = [normalize(view) for view in padded(views)]
    rows = np.arange(len(units[0]))
    return float(np.mean([(a @ b.T).argmax(axis=1) == rows for a, b in permutations(units, 2)]))


def linear_cka(views: Sequence[Array]) -> float:
    """Centred kernel alignment (Kornblith et al., 2019), as the mean over pairs of devices."""
    centred = [view.astype(np.float64) - view.mean(axis=0) for view in views]
    grams = [normalize((view @ view.T).reshape(1, -1))[0] for view in centred]
    return float(np.mean([a @ b for a, b in combinations(grams, 2)]))


def tsne(views: Sequence[Array], perplexity: float, seed: int) -> Array:
    """Coordinates `[K, N, 2]` from one t-SNE of all the views."""
    points = np.concatenate(padded(views))
    perplexity = min(perplexity, (len(points) - 1) / 3)
    start = "pca" if points.shape[1] > 1 and points.std(axis=0).any() else "random"
    model = TSNE(perplexity=perplexity, init=start, random_state=seed % 2**32)
    coordinates: Array = model.fit_transform(points)
    return coordinates.reshape(len(views), -1, 2)
