from cefi.methods.recipe import Recipe

SPEC = Recipe(alignment=None, output="own_tail", rule="count_vote").spec(
    label="DS-FL-style",
    summary="The count-weighted vote on the shared set, distilled into each device's own tail.",
    colour="#998066",
    family="rival",
    sends="class counts; shared-set scores",
    reveals="Each device's classes and counts, and enough of its answers to copy its classifier.",
)
