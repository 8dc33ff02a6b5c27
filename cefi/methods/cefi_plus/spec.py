from cefi.methods.common.spec import PooledSettings, RatioSettings
from cefi.methods.recipe import Recipe

SPEC = Recipe(alignment=None, teacher="ratio", output="pooled", rule="ratio").spec(
    summary="The members pool density ratios of the shared set, and each learns the result.",
    colour="#d55e00",
    options={"ratio": RatioSettings, "pooled": PooledSettings},
    search={"ratio.passes": (6, 13, 26), "ratio.lr": (1e-3, 3e-3), "ratio.dropout": (0.1, 0.3)},
    sends="class counts; shared-set density ratios",
    reveals="Which shared samples resemble a member's data, which suffices to copy its classifier. "
    "Peers keep that for good; a member cannot withdraw it.",
)
