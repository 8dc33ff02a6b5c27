from support.runs import ROOT, snakemake, suite, write_suite


def test_it_shows_a_bar_and_failures_and_nothing_else(workdir, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "workflow/plugins"))
    config = write_suite(
        suite(
            methods="solo",
            devices=2,
            partition="dirichlet_1",
            settings={"partition": {"min_samples": 5000}},
        )
    )
    shown = snakemake("--configfile", config, "--logger", "progress", succeeds=False)
    assert "jobs: " in shown and "cannot give 2 devices" in shown and "Error in rule" in shown
    assert "Finished" not in shown
