from pathlib import Path

from support.runs import suite, task_of

from cefi.bench.plan import digest
from cefi.bench.plan.plan import load_plan


def test_a_stage_tracks_what_it_imports_and_no_more():
    def modules(stage):
        return set(digest.tracked(frozenset({f"cefi.bench.stages.{stage}"})))

    assert {"cefi.models.training", "cefi.models.layers"} <= modules("local")
    assert not {m for m in modules("encode") if m.startswith(("cefi.models.t", "cefi.methods"))}
    assert not {m for m in modules("score") if m.startswith(("cefi.bench.report", "cefi.models"))}


def test_editing_a_plugins_code_changes_its_job_but_a_comment_does_not(workdir):
    def task(source):
        Path("my_rules.py").write_text(source)
        for cached in (digest._parse, digest.tracked, digest.digest):
            cached.cache_clear()
        plan = load_plan(suite(rules="my_rules:first"))
        return task_of(plan, plan.cells[0].score)

    first = task("def first(logits, context): return logits[0]")
    assert first == task('def first(logits, context):\n    "Why."\n    return logits[0]  # so')
    assert first != task("def first(logits, context): return logits[1]")
