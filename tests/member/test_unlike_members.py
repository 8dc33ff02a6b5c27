"""Members with no model, with no labels, or with columns of their own, over a hub."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.clinics import clinic, patients
from support.network import NAMES, cli

from cefi import CefiError, CefiWarning, Device, Federation

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
QUERIES, TRUTH = patients(3000, 9)


def start(net, name, own, shared=None):
    return net.member(name, None, own, shared, settings=None, go_live="checked")


def auc(prediction):
    return roc_auc_score(TRUTH, prediction.probabilities[:, prediction.classes.index(1)])


def new_site(kind):
    inputs, labels = patients(60, 5)
    rows = {
        "few rows": (inputs, labels),
        "one class": (inputs[labels == 0][:20], np.zeros(20, int)),
        "no labels": (inputs, None),
    }
    return Device.from_data(rows[kind], secret=kind)


@pytest.mark.parametrize(
    ("kind", "has_shared_set"),
    [("few rows", False), ("one class", True), ("no labels", True), ("no labels", False)],
)
def test_a_site_with_no_model_joins_and_answers_after_a_restart(kind, has_shared_set, net):
    shared = patients(400, 8)[0] if has_shared_set else None
    founders = [start(net, n, clinic(patients(900, k)), shared) for k, n in enumerate("ab")]
    founders[0].fit(members=["a", "b"])
    newcomer = start(net, "c", new_site(kind), shared).fit()
    assert cli("status", newcomer.folder) == 0 and founders[1].members == NAMES
    assert newcomer.fits()["check"][0].startswith("passed: the member has no ")
    answer = newcomer.predict(QUERIES)
    assert auc(answer) > 0.72
    newcomer.close()
    again = start(net, "c", new_site(kind), shared)
    np.testing.assert_array_equal(again.predict(QUERIES).probabilities, answer.probabilities)
    assert founders[1].fit().fit_name == again.fit_name == founders[0].fit_name


def test_with_no_labels_and_no_fit_it_says_that_it_cannot_answer(net):
    with pytest.raises(CefiError, match="no fit yet, and no model or labels"):
        start(net, "c", new_site("no labels")).predict(QUERIES)


def test_sites_whose_columns_differ_answer_as_in_one_process(net):
    lacking = [["heat"], ["pressure", "creatinine"], []]

    def devices():
        rows = [patients(count, seed) for seed, count in enumerate([150, 900, 900])]
        return [clinic((x.drop(columns=c), y)) for (x, y), c in zip(rows, lacking, strict=True)]

    members = [start(net, name, own) for name, own in zip(NAMES, devices(), strict=True)]
    members[1].fit()
    members[0].fit()
    assert cli("status", members[0].folder) == 0 and "changes 0%" in members[0].fits()["check"][1]
    federation = Federation(devices()).fit()
    for origin, member in enumerate(members):
        queries = QUERIES.drop(columns=lacking[origin])
        found, wanted = member.predict(queries), federation.predict(queries, origin)
        np.testing.assert_allclose(found.probabilities, wanted.probabilities, atol=1e-4)
        assert auc(found) > 0.72


def test_a_member_in_other_units_is_told_so_in_a_fit_that_a_peer_leads(net):
    rows = [patients(900, seed) for seed in range(3)]
    rows[2][0]["heat"] = 1.8 * rows[2][0]["heat"] + 32
    leader, _, odd = (start(net, n, clinic(r, name=n)) for n, r in zip(NAMES, rows, strict=True))
    with pytest.warns(CefiWarning, match="c.* seems to keep columns in other units.*'heat'"):
        leader.fit()
    assert auc(leader.predict(QUERIES)) > 0.72
    assert auc(odd.predict(QUERIES.assign(heat=1.8 * QUERIES["heat"] + 32))) > 0.72
