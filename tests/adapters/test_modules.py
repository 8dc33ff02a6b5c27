"""Any torch classifier is a device, whether or not it can be traced."""

import numpy as np
import pytest
import torch
import transformers
from opacus import GradSampleModule
from support.members import EVEN, QUERIES, SHARED, SKEWED, X, Y, accuracy, linear, network
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from cefi import CefiError, Device, Federation

INPUTS = torch.tensor(X).float()


class Around(nn.Module):
    """Its branch on the data keeps it from being traced."""

    def __init__(self, network, finish):
        super().__init__()
        self.last, self.body, self.finish = network[-1], network[:-1], finish

    def forward(self, inputs):
        features = self.body(inputs if inputs.max() < 9 else inputs / 16).squeeze()
        return self.finish(self.last(features), features)


WRAPPERS = {
    "softmax": lambda net: nn.Sequential(*net, nn.Softmax(1)),
    "nested": nn.Sequential,
    "parallel": nn.DataParallel,
    "compiled": lambda net: torch.compile(net, backend="eager"),
    "scripted": torch.jit.script,
    "Opacus": GradSampleModule,
    "pair": lambda net: Around(net, lambda logits, features: (features, logits)),
    "mapping": lambda net: Around(net, lambda logits, features: {"x": features, "logits": logits}),
    "probabilities": lambda net: Around(net, lambda logits, _: logits.softmax(-1)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRAPPERS)
def test_its_features_are_those_before_the_last_linear_layer(name):
    plain = network(EVEN[0], nn.ReLU())
    wanted = plain[:2](INPUTS), plain(INPUTS).softmax(1)
    device = Device.from_torch(WRAPPERS[name](plain), data=(X[EVEN[0]], Y[EVEN[0]]))
    for count in (1, 257):
        features, logits = device.features_and_logits(X[:count])
        for found, right in zip((features, logits.softmax(1)), wanted, strict=True):
            torch.testing.assert_close(found, right[:count].detach(), atol=1e-4, rtol=0)
    assert accuracy(Federation([device, linear()[1]]).fit(X[SHARED])) > 0.9


def test_a_hugging_face_classifier_takes_its_tokenisers_batches_from_a_loader(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    names = {0: "spam", 1: "ham"}
    config = transformers.BertConfig(vocab_size=30, num_hidden_layers=1, id2label=names, **sizes)
    model = transformers.BertForSequenceClassification(config).eval()
    tokens = torch.randint(1, 30, (60, 5))
    texts = {
        "input_ids": tokens,
        "attention_mask": (torch.arange(5) < 3 + tokens[:, :1] % 3).long(),
    }
    rows = [{**{k: v[n] for k, v in texts.items()}, "labels": names[n % 2]} for n in range(60)]
    devices = [
        Device.from_torch(model, at, data=DataLoader(rows, 16)) for at in (None, "classifier")
    ]
    assert devices[0].classes == ["spam", "ham"]
    torch.testing.assert_close(
        devices[1].features_and_logits(texts)[1], model(**texts).logits.detach()
    )
    found = Federation(devices).fit(transformers.BatchEncoding(texts)).predict(texts)
    devices[0].save(tmp_path / "layers")
    (again := Device.from_torch(model)).load(tmp_path / "layers")
    np.testing.assert_array_equal(Federation([again]).predict(texts).scores, found.scores)
    with pytest.raises(CefiError, match="another model"):
        Device.from_torch(type(model)(config)).load(tmp_path / "layers")


def test_loaders_serve_as_data_shared_set_and_queries():
    def loader(rows, **options):
        return DataLoader(TensorDataset(INPUTS[rows], torch.tensor(Y[rows])), 32, **options)

    model = network(EVEN[0], nn.ReLU())
    devices = [Device.from_torch(model, data=loader(EVEN[0], shuffle=True)), linear()[1]]
    federation = Federation(devices).fit(loader(SHARED))
    assert (federation.predict(loader(QUERIES)).labels == Y[QUERIES]).mean() > 0.9
    with pytest.raises(CefiError, match="neither shuffle nor drop"):
        federation.predict(loader(QUERIES, shuffle=True))


def test_layers_of_a_tail_that_started_at_the_last_submodule_still_load(tmp_path):
    model = nn.Sequential(*network(EVEN[0], nn.ReLU()), nn.Softmax(1))
    earlier = Device.from_torch(model, -1, range(6))
    wanted = Federation([earlier, linear(SKEWED)[1]]).fit(X[SHARED]).predict(X[QUERIES]).scores
    earlier.save(tmp_path / "layers")
    (device := Device.from_torch(model)).load(tmp_path / "layers")
    np.testing.assert_array_equal(Federation([device]).predict(X[QUERIES]).scores, wanted)
