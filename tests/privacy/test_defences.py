"""What a defence lets cross, and that it holds wherever a method runs."""

import numpy as np
import pytest
import torch
from support.members import QUERIES, QUICK, SETTINGS, SHARED, SKEWED, X, accuracy, linear, skewed
from support.settings import read_by

from cefi import CefiError, Federation, Message, Wrapper
from cefi.core.settings import DefenceSettings
from cefi.protocol.defence import Defence
from cefi.protocol.packing import unpacked

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
ROWS = torch.randn(50, 37, generator=torch.Generator().manual_seed(0))


def packed(tensor, name="embedding", secret=b"", is_query=True, **settings):
    return Defence(DefenceSettings(**settings), secret, is_query).packed(
        Message("", {name: tensor})
    )


def received(tensor, name="embedding", **options):
    return unpacked(packed(tensor, name, **options))[name]


def defended(method=QUICK, devices=None, wrap=None, **defence):
    settings = {**SETTINGS, "defence": defence}
    devices = devices or linear(SKEWED)
    return Federation(devices, method, settings=read_by(method, settings), wrap=wrap).fit(X[SHARED])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e6, 0), (1e-6, 0), (1, 100)])
@pytest.mark.parametrize(
    ("bits", "error"), [(16, 0.03), (8, 0.007), (5, 0.05), (2, 0.4), (1, 0.65)]
)
def test_quantised_rows_take_their_bits_and_stay_close(bits, error, scale, shift):
    rows = ROWS * scale + shift
    sent = packed(rows, bits=bits)
    assert sent["embedding/~values"].nbytes == 50 * -(-37 * bits // 8)
    found = unpacked(sent)["embedding"]
    assert 0 < (found - rows).square().mean().sqrt() / scale < error
    assert len(found[0].unique()) <= 2**bits
    assert torch.equal(received(rows[:1], bits=bits), found[:1])


def test_constant_rows_shapes_and_types_survive():
    assert torch.equal(received(torch.full((2, 3), 7.0), bits=1), torch.full((2, 3), 7.0))
    pixels = torch.arange(256, dtype=torch.uint8).view(1, 1, 16, 16)
    assert torch.equal(received(pixels, "input", bits=8), pixels)
    assert len(received(pixels, "input", bits=2).unique()) == 4
    assert received(ROWS.double(), "second_moments", bits=8, is_query=False).dtype == torch.float64
    with pytest.raises(CefiError, match="needs finite numbers, and 'input'"):
        packed(ROWS.log(), "input", bits=8)


def test_a_narrow_embedding_keeps_its_first_columns():
    found = received(ROWS, width=5)
    assert torch.equal(found[:, :5], ROWS[:, :5]) and not found[:, 5:].any()


def test_rows_are_clipped_and_the_noise_is_the_senders_own():
    long, short = received(torch.stack([9 * ROWS[0], ROWS[1] / 9]), clip=0.5)
    assert long.square().mean().sqrt() == pytest.approx(0.5) and torch.equal(short, ROWS[1] / 9)
    noisy, again, other = (
        received(9 * ROWS, clip=2, noise=0.5, secret=s) for s in (b"", b"", b"b")
    )
    assert (noisy - received(9 * ROWS, clip=2)).std() == pytest.approx(1, abs=0.05)
    assert torch.equal(noisy, again) and (noisy - other).std() > 1
    assert received(ROWS.softmax(1), "scores", noise=3).min() == 0


def test_short_answers_tell_only_the_leading_classes():
    top = received(ROWS, "logits", top_k=2)
    assert torch.equal(top.topk(2).values, ROWS.topk(2).values) and len(top[0].unique()) == 3
    for rows, total in ((ROWS, -13.8 * 36), (ROWS.softmax(1), 1)):
        hard = received(rows, "scores", hard_labels=True)
        assert torch.equal(hard.argmax(1), ROWS.argmax(1)) and len(hard.unique()) == 2
        assert hard[0].sum() == pytest.approx(total, rel=0.01)


def test_a_defence_leaves_alone_what_it_does_not_cover():
    for name, options in (
        ("embedding", {"hard_labels": True}),
        ("embedding", {"bits": 1, "covers": "answers"}),
        ("logits", {"bits": 1, "width": 2, "covers": "embeddings"}),
        ("embedding", {"bits": 1, "in_fit": False, "is_query": False}),
    ):
        assert packed(ROWS, name, **options)[name] is ROWS


@pytest.mark.parametrize(
    "changed",
    [
        {"form": torch.tensor([0, 2, 37, 2**30], dtype=torch.int32)},
        {"form": torch.tensor([0, 3, 37, 37], dtype=torch.int32)},
        {"form": torch.tensor([99, 2, 37, 37], dtype=torch.int32)},
        {"form": torch.tensor(1.5)},
        {"scale": torch.ones(49, 2)},
        {"values": torch.ones(50, 10)},
        {"places": torch.full((50, 36), 99)},
    ],
)
def test_parts_that_make_no_tensor_are_refused(changed):
    tensors = dict(packed(ROWS, bits=2).tensors) | {
        f"embedding/~{k}": v for k, v in changed.items()
    }
    with pytest.raises(CefiError, match="the parts of 'embedding' make no tensor"):
        unpacked(Message("", tensors))


def test_the_ledger_counts_what_crosses_in_the_fit_and_in_queries():
    crossed = []

    class Scales(Wrapper):
        def carry(self, message, sender, receiver):
            crossed.extend(tensor.nbytes for tensor in message.tensors.values())
            return message

    federation, plain = defended(wrap=Scales, bits=4), skewed()
    fit = sum(federation.training_bytes.values())
    assert fit == sum(crossed) < sum(plain.training_bytes.values()) / 3
    query = federation.predict(X[QUERIES]).bytes_sent
    assert query == sum(crossed) - fit < plain.predict(X[QUERIES]).bytes_sent / 3
    assert accuracy(federation) > accuracy(plain) - 0.03


@pytest.mark.parametrize("method", ["cefi", "cefi_plus", "cefi_moments", "analytic", "fed_aux"])
def test_other_methods_still_learn_from_fewer_bytes(method):
    plain, short = defended(method), defended(method, bits=8)
    assert sum(short.training_bytes.values()) < 0.7 * sum(plain.training_bytes.values())
    assert accuracy(short) > accuracy(plain) - 0.03


def test_sums_are_not_cut_like_answers():
    with pytest.raises(CefiError, match="sends sums"):
        defended("cefi_moments", top_k=1)


def test_a_saved_member_keeps_its_defence(tmp_path):
    federation, devices = defended(width=8, bits=2), linear(SKEWED)
    for k, (saved, fresh) in enumerate(zip(federation.devices, devices, strict=True)):
        saved.save(tmp_path / f"{k}.safetensors")
        fresh.load(tmp_path / f"{k}.safetensors")
    before, after = (one.predict(X[QUERIES]) for one in (federation, Federation(devices)))
    np.testing.assert_array_equal(before.scores, after.scores)
    assert before.bytes_sent == after.bytes_sent < 50 * len(QUERIES)
    with pytest.raises(
        CefiError, match="fitted under the defence 'width=8 bits=2', and not the defence 'noise=1'"
    ):
        Federation(devices, settings={"defence": {"noise": 1}}).predict(X[QUERIES])
