"""Whether a user's text gets the pretrained encoders, or a head that is trained from scratch."""

from collections.abc import Sequence

from cefi.core import registry
from cefi.models.weights import can_be_had

SETUP = "text"
LAST_LATIN = "\u024f"
READ = 500  # texts, to tell their script


def encoders_for(texts: Sequence[str]) -> tuple[str, str]:
    """Chooses the encoder set-up for these texts, and gives a note that says why."""
    letters = [sign for text in texts[:: 1 + len(texts) // READ] for sign in text if sign.isalpha()]
    specs = [registry.ENCODERS[name] for name in registry.SETUPS[SETUP]]
    scratch = "so each device trains an LSTM from scratch. --encoders names others."
    if sum(sign > LAST_LATIN for sign in letters) > len(letters) / 2:
        return "scratch", f"The pretrained encoders read English and not this script, {scratch}"
    if absent := next((spec.model for spec in specs if not can_be_had(spec)), None):
        return "scratch", f"The weights of {absent} cannot be had, {scratch}"
    return SETUP, (
        "The devices have pretrained English encoders, a download of 500 MB. With --encoders "
        "scratch, each trains an LSTM."
    )
