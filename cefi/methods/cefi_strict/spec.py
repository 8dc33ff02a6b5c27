from cefi.methods.common.spec import GccaSettings
from cefi.methods.recipe import Recipe

SPEC = Recipe(alignment="gcca", teacher="local_thorough", rule="calibrated").spec(
    summary="Alignment in closed form, and the calibrated rule. It needs only the trained models "
    "and their class counts.",
    colour="#56b4e9",
    options={"gcca": GccaSettings},
    search={"gcca.ridge": (0.03, 0.1, 0.3, 1), "gcca.power": (0, 1, 2, 4)},
    sends="embeddings; class counts; shared-set scores; logits",
    reveals="More of each query than under `cefi`, since whitened features are a linear image of "
    "the head's own. Class counts show each member's size and classes.",
)
