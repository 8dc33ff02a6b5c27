"""FedAvg with local fine-tuning, the usual baseline of personalised federated learning."""

from copy import deepcopy

from torch import Tensor
from torch.nn.functional import cross_entropy

from cefi.core.seeds import derive
from cefi.methods.common.federated.averaging import FedAvg
from cefi.methods.fed_avg_ft.spec import SPEC
from cefi.models.augmentation import augmented
from cefi.models.training import fit
from cefi.protocol.messages import Message
from cefi.protocol.method import operation


class FineTuned(FedAvg):
    spec = SPEC

    @operation
    def keep_model(self, message: Message) -> None:
        super().keep_model(message)
        node, records = self.node, self.node.me.records()
        # The clients of one process share the global model's tensors.
        model = node.layers["model"] = deepcopy(node.layers["model"]).requires_grad_(True)
        inputs, labels = node.me.packed(records.inputs), node.columns[records.labels]

        def loss(rows: Tensor) -> Tensor:
            logits = model(augmented(inputs[rows], self.settings.augment))
            return cross_entropy(logits, labels[rows])

        seed, what = derive(node.seed, "fine-tuning", node.position), f"client {node.position}"
        node.curves[what] = fit(model, loss, len(labels), self.settings.fed_avg_ft, seed, what)
