"""The analyses that an experiment can ask for by name, and all that the stage `analyse` runs."""

ANALYSES = ("geometry", "bound", "traffic", "reconstruction")
STEPS = {
    name: f"cefi.bench.stages.analyses.{name}:run"
    for name in (*ANALYSES, "attacks", "shadows", "membership")
}
