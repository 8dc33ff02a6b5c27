"""Over the network, every method gives what it gives in one process."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest
import torch
from released import format_2
from released.pinned import QUERIES, SHARED, Y
from support.manual import block
from support.network import NAMES, SETTINGS, device, in_process
from support.runs import ROOT
from support.settings import read_by

from cefi import CefiError, Device, Federation
from cefi.methods.catalogue import SPECS
from cefi.methods.common.federated.rounds import Federated
from cefi.network import frames

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
COOPERATIVE = [method for method in SPECS if SPECS[method].cooperates]


def devices_for(method):
    own = [device(name) for name in NAMES]
    if method == "edge_ensemble":
        return [Device(own[0].head, one.tail, one.classes, name=one.name) for one in own]
    return own


def assert_alike(members, federation, **options):
    for origin, member in enumerate(members):
        found, wanted = (
            member.predict(QUERIES, **options),
            federation.predict(QUERIES, origin, **options),
        )
        np.testing.assert_array_equal(found.labels, wanted.labels)
        np.testing.assert_allclose(found.scores, wanted.scores, atol=1e-5)
        assert (found.bytes_sent, found.devices, found.missing) == (
            wanted.bytes_sent,
            wanted.devices,
            [],
        )
        assert len(set(found.labels)) > 1


@pytest.mark.parametrize("method", COOPERATIVE)
def test_a_method_gives_the_same_answers_and_ledger(method, net):
    members = [net.member(own.name, [method], own) for own in devices_for(method)]
    members[0].fit(seed=2)
    federation = in_process(method, seed=2, devices=devices_for(method))
    assert members[0].training_bytes == federation.training_bytes
    assert_alike(members, federation)


@pytest.mark.parametrize("method", ["cefi_strict", "fed_avg"])
def test_a_defence_gives_the_same_answers_and_ledger_and_outlives_a_restart(method, net):
    settings = {**SETTINGS, "defence": {"width": 8, "bits": 6, "top_k": 2}}
    members = net.members([method], settings=settings)
    members[0].fit()
    federation = Federation(devices_for(method), method, settings=read_by(method, settings)).fit(
        SHARED
    )
    assert members[0].training_bytes == federation.training_bytes
    assert sum(federation.training_bytes.values()) < sum(in_process(method).training_bytes.values())
    members[1].close()
    members[1] = net.member("b", [method])
    assert_alike(members, federation)


def test_members_in_one_process_do_not_disturb_each_others_draws(net, monkeypatch):
    build, wanted = Federated.build, in_process("fed_et")
    monkeypatch.setattr(Federated, "build", lambda *given: time.sleep(0.1) or build(*given))
    members = net.members(["fed_et"])
    assert_alike([members[0].fit(), *members[1:]], wanted)


@pytest.mark.parametrize("method", ["cefi", "cefi_plus", "fed_et"])
def test_who_leads_changes_no_answer(method, net):
    members = net.members([method])
    members[2].fit()
    assert_alike(members, in_process(method))


def test_a_rule_can_be_chosen_later(net):
    members = net.members(["cefi"])
    members[0].fit()
    assert_alike(members, in_process("cefi"), rule="calibrated")


def test_the_origins_options_and_its_evaluation_are_the_librarys(fitted):
    federation, labels = in_process(), Y[800:900]
    assert_alike(fitted, federation, class_mix="own", min_confidence=0.6)
    found = fitted[1].evaluate(QUERIES, labels)
    assert str(found) == str(federation.evaluate(QUERIES, labels, 1)) and "together" in str(found)


def test_a_users_method_runs_once_it_declares_its_messages(net):
    manual, code = {"__name__": "relative"}, block("docs/extending.md", "python")
    exec(code, manual)
    exec(
        code.replace("class Relative", "class Undeclared").partition("    def messages")[0], manual
    )
    relative, undeclared = manual["Relative"], manual["Undeclared"]
    members = net.members([relative, undeclared])
    assert_alike([members[0].fit(), *members[1:]], in_process(relative))
    with pytest.raises(CefiError, match="declares no message 'learn'"):
        members[0].fit("Undeclared")


def test_messages_of_many_pieces_arrive_whole(fitted):
    many = np.tile(QUERIES, (500, 1))
    found = fitted[1].predict(many)
    assert found.device_scores[0].nbytes > frames.PIECE and not found.missing
    np.testing.assert_array_equal(found.labels, np.tile(fitted[1].predict(QUERIES).labels, 500))


def test_the_shared_set_may_be_held_in_any_container(net):
    forms = [SHARED, SHARED.astype(np.float32), torch.tensor(SHARED)]
    members = [net.member(name, shared=form) for name, form in zip(NAMES, forms, strict=True)]
    assert_alike([members[0].fit(), *members[1:]], in_process())


def test_the_logs_hold_all_that_was_sent_and_to_whom(fitted, net):
    checked = datetime.now(UTC).isoformat()  # each member has tried the fit on the shared set
    answer, sent = fitted[1].predict(QUERIES), {"fit": Counter(), "query": Counter()}
    routes = set()
    for name in NAMES:
        for entry in map(json.loads, (net.folder / name / "sent.jsonl").read_text().splitlines()):
            if entry["purpose"] == "query" and entry["time"] < checked:
                continue
            sent.get(entry["purpose"], Counter()).update(entry["bytes"])
            if entry["purpose"] == "query":
                routes |= {(name, entry["to"], kind) for kind in entry["bytes"]}
    assert sent["fit"] == fitted[0].training_bytes and sent["query"].total() == answer.bytes_sent
    assert routes == {r for p in "ac" for r in [("b", p, "embedding"), (p, "b", "logits")]}


def test_the_demonstration_gains_and_leaves_no_process(net):
    run = [sys.executable, ROOT / "examples/network/demo.py"]
    with subprocess.Popen(run, stdout=subprocess.PIPE, text=True, start_new_session=True) as demo:
        said = demo.stdout.read()
    found = re.findall(r"Solo (\S+), together (\S+)", said)
    assert demo.returncode == 0 and len(found) == said.count("here: fit") == 3
    assert all(float(together) > float(solo) + 0.2 for solo, together in found)
    assert subprocess.run(["pgrep", "--session", str(demo.pid)]).returncode == 1


@pytest.mark.parametrize("method", ["cefi_auto", "cefi_moments"])
def test_a_private_members_noise_is_drawn_once_also_across_a_restart(method, net):
    def member(name, shared=SHARED):
        own = device(name)
        own.public_head = True
        return net.member(name, [method], own, shared, settings={"privacy": {"epsilon": 20}})

    members = list(map(member, NAMES))
    scores = members[0].fit(seed=0).predict(QUERIES).scores
    members[2].close()
    members[2] = member("c")
    members[1].fit(seed=1)
    np.testing.assert_array_equal(members[0].predict(QUERIES).scores, scores)
    for one in members:
        one.close()
    members = [member(name, SHARED[1:]) for name in NAMES]
    with pytest.raises(CefiError, match="would pass its budget of 20"):
        members[0].fit()


def test_the_default_needs_no_shared_set_and_what_it_adapts_outlives_a_restart(net):
    members = net.members(None, shared=None, settings=None)
    members[0].fit()
    federation = Federation(devices_for("cefi_auto")).fit().adapt(QUERIES, 1)
    members[1].adapt(QUERIES).close()
    members[1] = net.member("b", None, shared=None, settings=None)
    assert members[1].foreign_share() == pytest.approx(federation.foreign_share(1))
    assert_alike(members, federation)


def test_folders_that_commit_5e6fbf7_wrote_still_serve_their_fit(net):
    members, own = [], format_2.devices()
    for name, model in zip(format_2.NAMES, own, strict=True):
        shutil.copytree(format_2.FOLDER / name / "fits", net.folder / name / "fits")
        members.append(net.member(name, None, model, format_2.SHARED, settings=format_2.SETTINGS))
    found = members[0].predict(format_2.QUERIES)
    answers = json.loads((format_2.FOLDER / "answers.json").read_text())
    assert format_2.as_text(found) == answers["member"] and not found.missing
