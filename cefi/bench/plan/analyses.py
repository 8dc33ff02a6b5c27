"""The analyses that an experiment can ask for by name, and all that the stage `analyse` runs."""

ANALYSES = ("geometry", "bound", "traffic", "reconstruction")
STEPS = {
    name: f"cefi.bench.stages.analyses.{name}:run"
    for name in ("geometry", "bound", "traffic", "attacks", "shadows", "membership")
} | {"reconstruction": "cefi.bench.stages.analyses.attacks:decode_views"}
