"""How layers of format 3 answer. They have learnt no weights, and so keep those of their time."""

from torch import Tensor

from cefi.methods.cefi_auto.hedge import TINY, Hedge

OWN_SAY, PEERS_SAY = 0.94, 0.36


def fixed_answer(hedge: Hedge, logits: Tensor, own: Tensor, share: float, margin: float) -> Tensor:
    """Gives `[N, C]`, from the mixture's `logits` and the `own` model's probabilities."""
    if not hedge.tells_sites_apart:
        return own
    together = hedge.together(logits)
    at_home = logits[:, : hedge.size].softmax(1) @ hedge.members[: hedge.size]
    tilted = (together + TINY) * hedge.mix(1) / (hedge.mix(0) + TINY)
    peers = (at_home + tilted / tilted.sum(1, True)) / 2
    floor = 0.1 / max(10, own.shape[1])
    local = (own + floor) ** OWN_SAY * (peers + floor) ** PEERS_SAY * (own + peers > 1e-5)

    agreement = ((at_home * own).sum(1, True) + 0.01).log() + 0.1
    odds = (-hedge.evidence(logits) - agreement - margin).clamp(max=200).exp()
    chance = share / (share + (1 - share) * (hedge.own_weight + (1 - hedge.own_weight) * odds))
    return together.lerp(local / local.sum(1, True), chance)
