"""Replayed training, on a stand-in for CUDA graphs. `make check-gpu` does the same on real ones."""

import gc
import weakref
from contextlib import contextmanager, nullcontext
from functools import cache
from unittest.mock import Mock

import pytest
import torch
from deployment import on_card, steps
from support import elsewhere, graphs
from support.loops import Loops, same

from cefi import CefiError
from cefi.core import replay
from cefi.core.replay import Replayed, deterministic

CPU = torch.device("cpu")
LOOPS = Loops(CPU, tiny=True).all()


@pytest.mark.parametrize("name", LOOPS)
def test_replaying_gives_the_eager_weights_and_ledger(name, monkeypatch):
    _, eager = LOOPS[name](4)
    captured = graphs.use(monkeypatch)
    assert same(LOOPS[name](4)[1], eager)
    assert captured and all(graph.replays > 1 for graph in captured)


@pytest.mark.parametrize(("name", "models"), [("Fed-ET", 3), ("FedAvg, bf16", 1)])
def test_a_federated_model_has_one_graph_for_all_rounds_and_clients(name, models, monkeypatch):
    captured = graphs.use(monkeypatch)
    LOOPS[name](5)
    assert len(captured) == models


def test_a_whole_round_of_the_alignment_is_one_graph(monkeypatch):
    captured = graphs.use(monkeypatch)
    taken, (*_, sent) = LOOPS["Eq. 1, 3 devices"](5)
    assert [graph.replays for graph in captured] == [taken - 2]
    assert sent == taken * 2 * 2 * 8 * 8 * 4  # two peers, both ways


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda rows: rows * rows.sum().item(), "reads a value back"),
        (lambda rows: rows[rows > 0], "reads a value back"),
        (lambda rows: rows + torch.ones(2).to(rows.device), "copies between devices"),
    ],
)
def test_a_step_that_cannot_be_captured_names_the_setting(step, cause, monkeypatch):
    graphs.use(monkeypatch)
    with elsewhere.Factories():
        rows, replayed = torch.ones(2).to(elsewhere.DEVICE), Replayed(step, elsewhere.DEVICE)
        with pytest.raises(CefiError, match=rf"(?s){cause}.*`cuda_graphs: false`"):
            for _ in range(3):
                replayed(rows)


def test_the_check_for_a_card_fails_on_weights_that_differ(capsys):
    def unseeded(length):
        return length, [torch.rand(1)]

    assert not steps.compare({"Tail": LOOPS["Tail"], "Unseeded": unseeded}, CPU)
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()[1:]] == [
        "equal",
        "DIFFER",
    ]


def test_bf16_changes_the_weights_and_keeps_them_in_float32():
    (_, full), (_, half) = LOOPS["ResNet"](1), LOOPS["ResNet, bf16"](1)
    assert not same(full, half) and [w.dtype for w in full] == [w.dtype for w in half]


def test_graphs_are_freed_together_and_never_by_the_collector(monkeypatch):
    """On a card, freeing one clears the workspace of all."""
    captured = graphs.use(monkeypatch)
    lasting, brief, third = (Replayed(lambda rows: rows + 1, CPU) for _ in range(3))
    for step in (lasting, brief) * 3:
        step(torch.ones(2))
    alive = [weakref.ref(graph) for graph in captured]
    captured.clear()
    del brief, step
    gc.collect()
    assert all(graph() for graph in alive) and len(alive) == 2
    third(torch.ones(2))
    gc.collect()
    assert not any(graph() for graph in alive)
    assert [lasting(torch.full([2], k)).tolist() for k in range(5)] == [
        [k + 1] * 2 for k in range(5)
    ]
    assert len(captured) == 1


def test_a_card_has_one_stream_and_its_graphs_are_freed_while_it_is_current(monkeypatch):
    current, streams, freed_on = [0], [], []

    @contextmanager
    def making_current(card):
        current.append(card.index)
        yield
        current.pop()

    cuda = Mock(device=making_current, current_device=lambda: current[-1], stream=nullcontext)
    cuda.Stream = lambda card: streams.append(card) or Mock()
    monkeypatch.setattr(torch, "cuda", cuda)
    monkeypatch.setattr(replay, "deterministic", nullcontext)
    monkeypatch.setattr(replay, "_stream_of", cache(replay._stream_of.__wrapped__))
    monkeypatch.setattr(replay._graphs, "free_abandoned", lambda: freed_on.append(current[-1]))
    for card in (1, 1, 2, 1):
        with replay.computing_on(torch.device("cuda", card)):
            pass
    assert streams == [1, 2] and freed_on == [1, 1, 2, 1]


def test_the_callers_choice_of_algorithms_comes_back(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    with deterministic():
        assert torch.are_deterministic_algorithms_enabled()
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_librarys_check_for_a_card_runs_on_the_stand_in(monkeypatch, capsys):
    captured = graphs.use(monkeypatch)
    assert on_card.repeats(CPU) and captured
    assert capsys.readouterr().out.count("equal") == len(on_card.METHODS)
