"""The default's message: copies count once, its noise is secret, and refits are free or counted."""

import numpy as np
import pandas as pd
import pytest
import torch
from support.tables import measured, member, sent_by_second

from cefi import CefiError, Device, Federation
from cefi.methods.common.copies import counted
from cefi.protocol.messages import to_json

(FRAME, ILL), SHARED = measured(300, 1), measured(600, 9)[0]
GIVEN_OR_NOT = pytest.mark.parametrize("shared", [SHARED, None], ids=["given", "made up"])


def sent(data=(FRAME, ILL), shared=SHARED, secret=1, **options):
    return sent_by_second(
        [member(measured(300, 0)), member(data, secret=secret)], shared, **options
    )


def with_rare_class(rows):
    table = pd.DataFrame(np.vstack([FRAME, rows]), columns=FRAME.columns)
    return table, [*ILL, *[2] * len(rows)]


RARE, LOTS = measured(12, 5)[0].to_numpy(), np.random.default_rng(0)
OVERSAMPLED = {
    "copies of one": RARE[:1].repeat(20, 0),
    "copies of two": RARE[:2].repeat(100, 0),
    "with jitter": RARE[:2].repeat(20, 0)
    + 0.01 * FRAME.std().to_numpy() * LOTS.normal(size=(40, 4)),
    "blends of two": RARE[0] + LOTS.random((40, 1)) * (RARE[1] - RARE[0]),
}


@GIVEN_OR_NOT
@pytest.mark.parametrize("rows", OVERSAMPLED.values(), ids=OVERSAMPLED)
def test_a_class_that_was_oversampled_from_a_few_records_is_not_told(rows, shared):
    assert to_json(sent(with_rare_class(rows), shared)["class_names"]) == [0, 1]


@GIVEN_OR_NOT
def test_copies_change_nothing_that_is_sent(shared):
    once, often = (sent(with_rare_class(RARE.repeat(n, 0)), shared) for n in (1, 9))
    assert once["class_counts"][2] == 12
    torch.testing.assert_close(often["class_counts"], once["class_counts"])


def test_copies_count_once_under_an_epsilon():
    def counts(times):
        data = np.tile(FRAME, (times, 1)), np.tile(ILL, times)
        devices = [Device.from_data(data, secret=k) for k in range(2)]
        settings = {"privacy": {"epsilon": 4}}
        return sent_by_second(devices, SHARED.to_numpy(), settings=settings)["class_counts"]

    torch.testing.assert_close(counts(5), counts(1))


@pytest.mark.parametrize(
    "table",
    [LOTS.integers(2, size=(1000, 4)), LOTS.normal(size=(1000, 2)), LOTS.normal(size=(1000, 40))],
    ids=["coarse", "narrow", "wide"],
)
def test_people_who_are_alike_by_chance_all_count(table):
    labels, table = (table[:, 0] + LOTS.normal(size=1000) > 1).astype(int), table.astype(float)
    assert len(counted(table, labels, [row.tobytes() for row in table])) >= 970


@GIVEN_OR_NOT
def test_a_message_repeats_only_with_the_secret(shared):
    first, again, other = (sent(shared=shared, secret=s)["scores"] for s in (1, 1, 2))
    assert torch.equal(first, again) and not torch.allclose(first, other, atol=0.01)


def test_the_shared_set_in_another_order_gets_the_same_message():
    order = LOTS.permutation(len(SHARED))
    torch.testing.assert_close(sent(shared=SHARED.iloc[order])["scores"], sent()["scores"][order])


def test_no_difference_of_two_messages_is_free_of_noise():
    def scores(rows, noise):
        return sent((FRAME[:rows], ILL[:rows]), settings={"auto": {"noise": noise}})["scores"]

    exact = scores(300, 0)
    noise = scores(300, 1.75) - exact
    assert (2 * noise - (scores(300, 3.5) - exact)).std() > noise.std()
    assert (noise - (scores(299, 1.75) - scores(299, 0))).std() > noise.std() / 2


def test_other_messages_of_the_same_records_are_limited_and_an_earlier_one_is_free():
    devices = [member(measured(100, k), release_limit=2) for k in range(2)]
    for shared in (SHARED[:100], SHARED[:101], SHARED[:100][::-1], SHARED[:101]):
        Federation(devices).fit(shared)
    for shared, settings in (
        (SHARED[:102], {}),
        (SHARED[:100], {"auto": {"noise": 3}}),
        (None, {}),
    ):
        with pytest.raises(CefiError, match="already sent 2 different messages"):
            Federation(devices, settings=settings).fit(shared)


def test_without_a_shared_set_all_refits_are_of_one_release():
    steady = member((FRAME, ILL), release_limit=1)
    found = [sent_by_second([member(measured(200, k)), steady]) for k in range(2, 5)]
    assert all(torch.equal(one["made_up"], found[0]["made_up"]) for one in found)


def test_without_a_shared_set_the_message_reads_no_record_but_through_the_summary(monkeypatch):
    wanted, from_records = sent(shared=None)["scores"], sent()["scores"]
    original = Device.features

    def shifted(device, inputs, *args, **options):
        found = original(device, inputs, *args, **options)
        return found + 1 if len(inputs) == len(FRAME) else found

    monkeypatch.setattr(Device, "features", shifted)
    assert torch.equal(sent(shared=None)["scores"], wanted)
    assert not torch.allclose(sent()["scores"], from_records, atol=0.01)
