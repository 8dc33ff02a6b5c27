"""Text reaches frozen encoders as text, and each is tokenised and pooled in its model's way."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from support.needs import missing
from support.runs import accuracy, run_here, suite

from cefi import CefiError
from cefi.cli import text_default
from cefi.core.registry import ENCODERS
from cefi.models.encoders import from_transformers
from cefi.models.weights import locate

pytestmark = pytest.mark.xdist_group("text")
TEXTS = ["A dog barks.", "", "The puppy is barking at the postman again", "Shares fell " * 400]
ANIMALS = "dog cat horse cow sheep goat lion tiger bear wolf fox rabbit mouse deer zebra camel"
COUNTRIES = "France Spain Italy Japan China India Peru Chile Kenya Egypt Iran Cuba Mali Laos Chad"
PLUGIN = """
import torch

def lengths(spec, folder):
    def encode(batch):
        assert isinstance(batch[0], str) == spec.takes_text
        return torch.tensor([[float(len(sample))] for sample in batch])
    return encode
"""


@pytest.fixture(scope="module")
def minilm():
    try:
        return locate(ENCODERS["minilm"])
    except CefiError as error:
        missing(str(error))


def encoded(folder, texts, **changes):
    with torch.no_grad():
        return from_transformers(ENCODERS["minilm"].model_copy(update=changes), folder)(texts)


def with_pooling(minilm, folder, mode):
    shutil.copytree(minilm, folder)
    (folder / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{mode}": True}))
    return folder


def test_features_are_the_models_own_whatever_else_is_in_the_batch(minilm, tmp_path):
    from transformers import AutoModel, AutoTokenizer

    model, tokeniser = AutoModel.from_pretrained(minilm), AutoTokenizer.from_pretrained(minilm)
    options = {"truncation": True, "max_length": 256, "return_tensors": "pt"}
    with torch.no_grad():
        states = [model(**tokeniser(text, **options)).last_hidden_state[0] for text in TEXTS]
    by_first = with_pooling(minilm, tmp_path / "first", "cls_token")
    for folder, pool in ((minilm, lambda s: s.mean(0)), (by_first, lambda s: s[0])):
        wanted = torch.nn.functional.normalize(torch.stack([pool(state) for state in states]))
        torch.testing.assert_close(encoded(folder, TEXTS), wanted, atol=1e-5, rtol=0)
    assert torch.equal(encoded(minilm, ["b"], prefix="a: "), encoded(minilm, ["a: b"]))


def test_another_pooling_and_a_lost_vocabulary_are_refused(minilm, tmp_path):
    folder = with_pooling(minilm, tmp_path / "max", "max_tokens")
    with pytest.raises(CefiError, match="pools by"):
        encoded(folder, TEXTS)
    for name in ("tokenizer.json", "vocab.txt"):
        (folder / name).unlink(missing_ok=True)
    with pytest.raises(CefiError, match="no tokeniser's vocabulary"):
        encoded(folder, TEXTS)


def words_suite(**encoder):
    """No word occurs twice, so only what a model knew before can tell the classes apart."""
    kinds = {"animal": ANIMALS.split(), "country": COUNTRIES.split()}
    rows = [(word, kind) for kind, words in kinds.items() for word in words]
    pd.DataFrame(rows, columns=["word", "label"]).to_csv("words.csv", index=False)
    data = {"words": {"path": "words.csv", "text": "word", "test_fraction": 0.4}}
    top = {"datasets": data, "encoders": {"mine": encoder}}
    experiment = {"partition": "anchored_15", "devices": 2, "methods": "centralised"}
    settings = {"local": {"validation_fraction": 0, "epochs": 20}, "data": {"test_limit": 10}}
    return suite(settings, top, dataset="words", encoders="mine", **experiment)


def test_a_suites_own_model_reads_words_that_no_device_has_seen(minilm, workdir):
    metrics = run_here(words_suite(library="transformers", path=str(minilm)))
    assert accuracy(metrics, "centralised") >= 0.9


@pytest.mark.parametrize("takes_text", [True, False])
def test_a_plugin_gets_text_if_it_asks_and_word_ids_as_before_if_not(
    takes_text, workdir, monkeypatch
):
    Path("reader.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(workdir)
    assert len(run_here(words_suite(library="reader:lengths", takes_text=takes_text))) == 2
    del sys.modules["reader"]


@pytest.mark.parametrize(
    ("text", "is_had", "setup", "why"),
    [
        ("Très bien, thanks", True, "text", "pretrained English"),
        ("Very good", False, "scratch", "MiniLM-L6-v2 cannot be had"),
        ("यह दिल ok", True, "scratch", "not this script"),
    ],
)
def test_a_users_text_gets_the_encoders_where_they_serve(text, is_had, setup, why, monkeypatch):
    monkeypatch.setattr(text_default, "can_be_had", lambda spec: is_had)
    found, note = text_default.encoders_for([text * 2, "यह" * (not text.isascii())])
    assert found == setup and why in note
