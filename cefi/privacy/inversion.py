"""Attacks on queries. Each takes what was overheard, and guesses the secret of each query."""

import torch
from sklearn.ensemble import ExtraTreesClassifier
from torch import Tensor

from cefi.core.seeds import derive
from cefi.privacy import regression
from cefi.privacy.attack_setup import Intercepted
from cefi.privacy.decoder import train_decoder


def nearest(heard: Intercepted) -> Tensor:
    """The shared sample whose message is nearest."""
    scale = regression.scaling(heard.shared_messages, 0.1)
    known = scale(heard.shared_messages)
    rows = [torch.cdist(part, known).argmin(1) for part in scale(heard.messages).split(256)]
    return heard.shared[torch.cat(rows)]


def least_squares(heard: Intercepted) -> Tensor:
    """With no penalty, and in float64. It is exact where the messages are a linear image of the
    queries, as those of a scikit-learn device are, however faint some directions have become."""
    known, sent = (part.double().cpu() for part in (heard.shared_messages, heard.messages))
    targets = heard.shared.flatten(1).double().cpu()
    centre, mean = known.mean(0), targets.mean(0)
    # Fainter directions are the rounding error of float32.
    weights: Tensor = torch.linalg.lstsq(
        known - centre, targets - mean, rcond=1e-7, driver="gelsd"
    )[0]
    return (mean + (sent - centre) @ weights).view(-1, *heard.shared.shape[1:]).to(heard.messages)


def ridge(heard: Intercepted) -> Tensor:
    return _regressed(heard, is_lifted=False)


def kernel(heard: Intercepted) -> Tensor:
    return _regressed(heard, is_lifted=True)


def _regressed(heard: Intercepted, is_lifted: bool) -> Tensor:
    known, sent, targets = heard.shared_messages, heard.messages, heard.shared.flatten(1)
    # Each column counts alike, whatever its unit.
    mean, size = targets.mean(0), targets.std(0) if heard.shared.dim() == 2 else targets.std()
    targets = ((targets - mean) / size).nan_to_num(0, 0, 0)
    direct = torch.zeros(len(sent), 1, device=sent.device)
    if known.shape == targets.shape:  # raw inputs: few samples would not teach the identity
        scale = regression.scaling(known)
        slopes = (scale(known) * targets).sum(0) / scale(known).square().sum(0).clamp(min=1e-12)
        targets, direct = targets - slopes * scale(known), slopes * scale(sent)
    rest = (regression.lifted if is_lifted else regression.linear)(known, targets)(sent)
    return (mean + size * (direct + rest)).view(-1, *heard.shared.shape[1:])


def decoder(heard: Intercepted) -> Tensor:
    seed = derive(heard.seed, "attack")
    decode, _ = train_decoder(heard.shared_messages, heard.shared, heard.settings.attack, seed)
    return decode(heard.messages)


def forest(heard: Intercepted) -> Tensor:
    """For a hidden attribute, which trees find in small details that a regression smooths over."""
    trees = ExtraTreesClassifier(random_state=derive(heard.seed, "attack") % 2**32)
    trees.fit(heard.shared_messages.cpu().numpy(), heard.shared.cpu().numpy())
    return torch.from_numpy(trees.predict(heard.messages.cpu().numpy()))
