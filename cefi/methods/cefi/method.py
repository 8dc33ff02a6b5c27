"""The paper's protocol (Sec. III-D and E), which `cefi` and `cefi_strict` follow.

After alignment, each participant's CO layer learns its own teacher's scores from the consensus
space. A query's embedding goes to all, and their logits come back.
"""

from math import ceil
from typing import Any

from torch import Tensor, nn

from cefi.core.draws import seeded
from cefi.core.imports import resolve
from cefi.core.seeds import derive
from cefi.methods.alignment import CONSENSUS, aligner
from cefi.methods.catalogue import Settings
from cefi.methods.cefi.spec import SPEC
from cefi.methods.common.local_tensors import LocalTensors, Teacher
from cefi.methods.common.stored_layers import blank_for
from cefi.methods.ensemble import Ensemble
from cefi.methods.recipe import Recipe
from cefi.models.layers import Perceptron
from cefi.models.training import fit, infer
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.node import Node
from cefi.protocol.peers import Peers


class PerDevice(Ensemble):
    Options = Recipe
    spec = SPEC

    def __init__(self, node: Node, settings: Settings, options: Recipe) -> None:
        super().__init__(node, settings, options)
        self.rule = options.rule
        if not node.fit:  # stored layers answer without the code that aligned them
            self.aligner = aligner(options.code()["alignment"], node, settings)
            self.parts.append(self.aligner)

    def fit(self, peers: Peers) -> None:
        if CONSENSUS not in self.node.layers:  # the benchmark keeps alignments between methods
            self.aligner.lead(peers)
        peers.ask_all("distil")

    @operation
    def distil(self, message: Message) -> None:
        node, co = self.node, self.settings.co
        teacher: Teacher = resolve(self.options.code()["teacher"])
        seed = derive(node.seed, "co", node.position)
        local = LocalTensors.of(node, teacher.reads_records)
        embeddings = self.shared_embeddings()
        inputs, targets = self.lessons(embeddings, teacher.scores(local, self.settings, seed))
        epochs = ceil(teacher.min_steps / ceil(len(inputs) / co.batch_size))
        co = co.model_copy(update={"epochs": max(co.epochs, epochs)})
        with seeded(seed, "layer"):
            layer = Perceptron(inputs.shape[1], co.width, targets.shape[1], co.dropout)

        def loss(rows: Tensor) -> Tensor:
            return teacher.loss(layer(inputs[rows]), targets[rows], self.settings)

        who = f"device {node.position}"
        node.layers["output"] = layer.to(node.processor)
        node.curves[who] = fit(layer, loss, len(inputs), co, seed, f"{who}'s CO layer")
        node.tensors["class_counts"] = local.class_counts
        node.tensors["shared_logits"] = infer(layer, embeddings)

    def shared_embeddings(self) -> Tensor:
        return infer(self.node.layers[CONSENSUS], self.node.shared_features)

    def lessons(self, embeddings: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The part of the shared set that the CO layer learns from."""
        return embeddings, scores

    def embed(self, inputs: Any) -> Tensor:
        return infer(self.node.layers[CONSENSUS], self.node.me.features(inputs))

    def poll(self, inputs: Any, peers: Peers) -> dict[int, Tensor]:
        message = Message("classify", {"embedding": self.embed(inputs)}, read_only=True)
        replies = peers.ask(dict.fromkeys(peers.members, message))
        return {member: reply["logits"] for member, reply in replies.items()}

    @operation
    def classify(self, message: Message) -> Tensors:
        return {"logits": infer(self.node.layers["output"], message["embedding"])}

    def blank(self, name: str, state: Tensors) -> nn.Module:
        return blank_for(state)

    def messages(self) -> Exchanges:
        def classify(_: int) -> Exchange:
            width = self.node.layers["output"].state_dict()["0.weight"].shape[1]
            return self.classifying("embedding", Shape(("N", width)))

        return {"distil": Exchange(), "classify": classify}
