"""Nothing passes between participants but messages, and what those hold."""

import numpy as np
import pytest
import torch
from released import pinned
from support.settings import read_by
from support.wires import altering, tap

import cefi
from cefi import CefiError, Device, Federation
from cefi.methods.catalogue import Settings, family
from cefi.methods.cefi.idealised import Idealised
from cefi.methods.recipe import Recipe
from cefi.protocol.method import SeesEveryone
from cefi.protocol.node import Host, Node

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
GREETINGS = {"class_names", "sizes", "digests"}
SETTINGS = pinned.SETTINGS | {
    "ce": {"epochs": 3, "width": 16},
    "co": {"epochs": 3, "width": 16},
    "ratio": {"steps": 5},
    "pooled": {"steps": 5, "head_steps": 2},
    "deep": {"min_steps": 5, "passes": 1, "ratio_passes": 1, "width": 16},
}
BRIEF_STRICT = {"alignment": "gcca", "rule": "calibrated"}  # cefi_strict, with fewer steps
# Two peers, 200 shared samples, 100 queries, 6 classes, and embeddings of 16 numbers.
SENDS = {
    "cefi": {
        ("embedding", 200, 16),
        ("gradient", 200, 16),
        ("embedding", 100, 16),
        ("logits", 100, 6),
    },
    "cefi_strict": {
        *(("whitened_features", 200, 24), ("consensus", 200, 16), ("class_counts", 6)),
        *(("scores", 200, 6), ("embedding", 100, 16), ("logits", 100, 6)),
    },
    "cefi_plus": {("scores", 200, 6), ("class_counts", 6)},
    "cefi_deep": {("scores", 200, 6), ("class_counts", 6)},
    "ds_fl": {("scores", 200, 6), ("class_counts", 6)},
    "fed_aux": {("scores", 200, 6), ("weights", 200), ("class_counts", 6)},
    "selective_fd": {("scores", 200, 6), ("weights", 200), ("class_counts", 6)},
    "fed_md": {("scores", 200, 6)},
    "fed_proto": {("prototypes", 6, 256), ("class_counts", 6)},
    "fed_tgp": {("prototypes", 6, 256), ("class_counts", 6)},
    "fed_gh": {
        ("prototypes", 6, 256),
        ("class_counts", 6),
        ("parameters", 6, 256),
        ("parameters", 6),
    },
    "self_training": set(),
    # Each peer's own classes, and then everybody's: all 6, or the 8 pairs of a site and a class.
    "cefi_moments": {
        *(
            (kind, *rows, c)
            for kind, rows in (("scores", [200]), ("class_counts", []))
            for c in (2, 3, 6)
        ),
        ("holders", 6),
    },
    "cefi_auto": {
        *(
            (kind, *rows, c)
            for kind, rows in (("scores", [200]), ("class_counts", []))
            for c in (2, 3, 8)
        ),
        *(("sites", 1, 3), ("sites", 3, 3)),
    },
    "analytic": {
        *(("whitened_features", 200, 24), ("consensus", 200, 16), ("class_counts", 6)),
        *(("class_sums", 6, 16), ("second_moments", 16, 16)),
        *(("parameters", 6, 16), ("parameters", 6)),
    },
}


def scores(method, wrap=None, devices=None):
    options = {"settings": read_by(method, SETTINGS), "compute_on": "cpu", "wrap": wrap}
    federation = Federation(devices or pinned.devices(), method, **options).fit(pinned.SHARED)
    return federation.predict(pinned.QUERIES, 1).scores


def kind_of(name):
    return name.partition("/")[0]


@pytest.mark.parametrize("method", ["cefi", *family("ours", "rival")])
def test_what_crosses_is_what_the_docs_say_and_holds_no_input_feature_or_weight(method):
    seen, devices = [], pinned.devices()
    scores(method, tap(seen), devices)
    sent = [(kind_of(name), tensor) for *_, name, tensor in seen if name not in GREETINGS]
    assert {(kind, *tensor.shape) for kind, tensor in sent} == SENDS[method]

    inputs = torch.tensor(pinned.X).float()
    secrets = [part for d in devices for part in (d.features(inputs), d.head[0].weight.detach())]
    rows = torch.cat([torch.empty(0), *(tensor.flatten().float() for _, tensor in sent)])
    # Among so many numbers, a few are equal by chance.
    assert all(torch.isin(secret, rows).float().mean() < 0.02 for secret in secrets)


def test_that_check_sees_a_leak():
    seen, pinned_ones = [], pinned.devices()
    devices = [Device(pinned_ones[0].head, d.tail, d.classes, data=d.data) for d in pinned_ones]
    scores("edge_ensemble", tap(seen), devices)
    rows = torch.cat([tensor.flatten() for *_, name, tensor in seen if name == "features"])
    assert torch.isin(devices[0].features(pinned.X), rows).float().mean() > 0.05


CASES = [
    *(("cefi", kind) for kind in ("embedding", "gradient", "logits")),
    *((BRIEF_STRICT, kind) for kind in sorted({sent[0] for sent in SENDS["cefi_strict"]})),
    *(("cefi_plus", kind) for kind in ("scores", "class_counts")),
    *(("cefi_moments", kind) for kind in ("scores", "class_counts")),
    *(("fed_aux", "weights"), ("selective_fd", "weights"), ("analytic", "class_sums")),
    *(("input_sharing", kind) for kind in ("input", "logits")),
    *(("fed_et", "parameters"), ("fed_avg", "parameters"), ("fed_avg", "sizes")),
]


@pytest.mark.parametrize(("method", "kind"), CASES)
def test_altering_what_one_peer_sends_or_gets_alters_the_result(method, kind):
    def spoil(tensor):
        if kind == "sizes":  # but for the greeting's
            return tensor if tensor == len(pinned.SHARED) else tensor * 9
        return tensor.flip(0) * 2 if tensor.is_floating_point() else tensor

    wrap = altering(spoil, lambda found, *ends: found == kind and 2 in ends)
    assert not np.allclose(scores(method), scores(method, wrap), atol=1e-4)


def test_class_names_cross_as_messages():
    def renamed(names):
        return torch.where(names == ord("5"), ord("7"), names).to(names)

    wrap = altering(renamed, lambda kind, sender, _: kind == "class_names" and sender == 2)
    with pytest.raises(KeyError, match="5"):
        scores("input_sharing", wrap)


def test_a_receiver_cannot_reach_the_senders_tensor():
    class Vandal(cefi.Method):
        def fit(self, peers):
            self.node.tensors["mine"] = torch.ones(3)
            peers.ask_all("spoil", {"gift": self.node.tensors["mine"]})

        @cefi.operation
        def spoil(self, message):
            message["gift"].zero_()

        def query(self, inputs, peers):
            return self.node.spread(self.node.me.logits(inputs))

    devices = pinned.devices()
    scores(Vandal, devices=devices)
    assert devices[0].layers.states["known"]["mine"].tolist() == [1, 1, 1]


def test_what_breaks_the_boundary_says_so_by_its_type():
    assert issubclass(Idealised, SeesEveryone)
    alone = Idealised(Node(0, None, 0, Host(torch.device("cpu"))), Settings(), Recipe(unify=True))
    with pytest.raises(CefiError, match="needs all the participants in one process"):
        alone.embed(None)
    with pytest.raises(CefiError, match="idealised"):
        Federation(pinned.devices(), {"unify": True})


def test_edge_ensemble_refuses_unlike_heads():
    with pytest.raises(CefiError, match="the same head"):
        scores("edge_ensemble")


def test_ds_fl_trains_a_copy_of_a_torch_tail_in_the_devices_own_class_order(recwarn):
    def devices(order):
        torch.manual_seed(0)
        tail = torch.nn.Linear(64, 6)
        tail.load_state_dict({name: value[order] for name, value in tail.state_dict().items()})
        data = pinned.X[:600], pinned.Y[:600]
        return [Device(torch.nn.Identity(), tail, order, data=data) for _ in range(2)]

    turned = devices([2, 0, 1, 5, 3, 4])
    found = scores("ds_fl", devices=turned)
    np.testing.assert_allclose(found, scores("ds_fl", devices=devices(list(range(6)))), atol=1e-4)
    assert "tail" in turned[0].layers.states
    assert not [warning for warning in recwarn if "torch tail" in str(warning.message)]
    with pytest.warns(cefi.CefiWarning, match="no torch tail"):
        scores("ds_fl")
