from cefi.bench.workflow.progress_bar import follow


def test_all_goes_to_the_log_and_only_a_failure_to_the_terminal(tmp_path, capsys):
    lines = ["total    9\n", "local digits-0\n", "1 of 9 steps (11%) done\n"]
    lines += ["Error in digits-1: the disk is full\n", "Exiting.\n"]
    follow(lines, log := tmp_path / "logs/snakemake.log")
    shown = capsys.readouterr().err
    assert log.read_text() == "".join(lines)
    assert shown.endswith("".join(lines[3:])) and "digits-0" not in shown
