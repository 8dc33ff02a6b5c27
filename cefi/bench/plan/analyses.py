"""The analyses that an experiment can ask for, by name."""

ANALYSES = {
    name: f"cefi.bench.stages.analyses.{name}:run"
    for name in ("geometry", "bound", "traffic", "reconstruction")
}
