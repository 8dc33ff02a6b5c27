"""What an operator can see of a member from the command line."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support.network import NAMES, cli, until

from cefi import Device

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
Y = np.arange(700) % 2
X = pd.DataFrame(
    np.random.default_rng(0).normal(size=(700, 3)) + 2 * Y[:, None], columns=["age", "temp", "bmi"]
)
SHARED, QUERIES = X[450:660], X[660:]


def start(net, name, has_data=True, **options):
    """The member c has its labels the wrong way round."""
    rows = slice(150 * NAMES.index(name), 150 * NAMES.index(name) + 150)
    data = X[rows], 1 - Y[rows] if name == "c" else Y[rows]
    own = Device.from_sklearn(LogisticRegression().fit(*data), data=data if has_data else None)
    return net.member(name, None, own, SHARED, settings=None, **options)


@pytest.fixture
def member(net):
    members = [start(net, name) for name in NAMES]
    return members[0]


@pytest.fixture
def said(capsys):
    def run(*words):
        code, text = cli(*words), capsys.readouterr().out
        return code, json.loads(text) if "--json" in words else text

    return run


def test_screening_is_shown_without_the_hub_or_the_process(member, said):
    assert said("screening", member.folder)[0] == 1
    wanted, fit = member.fit().screening(), member.fit_name
    member.close()
    code, found = said("screening", member.folder, "--json")
    assert (code, found["fit"]) == (0, fit)
    pd.testing.assert_frame_equal(pd.DataFrame.from_dict(found["peers"], orient="index"), wanted)
    lines = said("screening", member.folder, fit[:6])[1].splitlines()
    assert lines[1].startswith("b  kept;") and lines[2].startswith("c  dropped, since it ")


def test_the_screening_of_a_member_without_rows_has_no_accuracies(net, said):
    member, *_ = (start(net, name, has_data=name != "a") for name in NAMES)
    code, text = said("screening", member.fit().folder)
    assert code == 0 and "c  dropped, since it " in text and "b  kept; judged by the own" in text


def test_far_out_queries_are_counted_over_all_its_processes(member, net, said):
    assert said("queries", member.folder) == (0, "No query has been counted yet.\n")
    member.fit().predict(QUERIES)
    asker = start(net, "a", serve=False)
    for row in range(10):
        asker.predict(QUERIES[row : row + 1].assign(temp=-999.0))
    asker.close()
    code, tallies = said("queries", member.folder, "--json")
    assert (code, {tally["fit"] for tally in tallies}) == (0, {member.fit_name})
    assert [sum(tally[key] for tally in tallies) for key in ("queries", "far_out")] == [50, 10]
    text = said("queries", member.folder)[1]
    assert "50 queries, 10 far out (20.0%); the odd column is 'temp' in 10" in text
    assert "999" not in (member.folder / "queries.jsonl").read_text().replace(member.fit_name, "")


def test_it_answers_though_its_queries_cannot_be_counted(member, caplog):
    (member.folder / "queries.jsonl").symlink_to("/dev/full")
    assert (member.fit().predict(QUERIES).labels == member.predict(QUERIES).labels).all()
    assert caplog.text.count("queries go uncounted") == 1


def test_an_operators_decisions_are_logged_and_listed(member, said, caplog):
    first, second = member.fit().fit_name[:12], member.fit().fit_name[:12]
    rollback, pin = f"rollback: {first} is live in place of {second}", f"pin: {first} stays live"
    with caplog.at_level(logging.INFO, "cefi"):
        assert said("rollback", member.folder)[0] == 0
        until(lambda: f"a follows its operator's {rollback}" in caplog.text, 20)
        member.pin()
        assert caplog.text.count(f"a follows its operator's {pin}") == 1
    member.close()
    assert said("unpin", member.folder)[0] == 0
    listed = [line.partition("  ")[2] for line in said("fits", member.folder)[1].splitlines()]
    assert listed[-3:] == [rollback, pin, f"un{pin}"]


def test_ready_gives_json_whether_it_is_ready_or_not(member, said):
    code, found = said("ready", member.folder, "--json")
    assert (code, found["is_ready"]) == (1, False) and "no fit yet" in found["problems"][0]
    fit = member.fit().fit_name
    code, found = said("ready", member.folder, "--json")
    assert (code, found["is_ready"], found["fit"], found["problems"]) == (0, True, fit, [])
    member.close()
    code, found = said("ready", member.folder, "--json")
    assert (code, found["is_ready"]) == (1, False) and "no process" in found["problems"][0]
