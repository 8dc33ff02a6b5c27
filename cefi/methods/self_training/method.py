"""Self-training with confident pseudo-labels (Lee, 2013). No device learns from another."""

from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from cefi.methods.common.own_copy import Copying
from cefi.methods.self_training.spec import SPEC, SelfTrainingSettings
from cefi.models.training import infer
from cefi.protocol.guard import Exchange, Exchanges
from cefi.protocol.messages import Message
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers


class SelfTraining(Copying):
    Options = SelfTrainingSettings
    options: SelfTrainingSettings
    spec = SPEC

    def play(self, round_: int, peers: Peers) -> None:
        peers.ask_all("teach_oneself", round=round_)

    @operation
    def teach_oneself(self, message: Message) -> None:
        copy = self.copy
        logits = infer(copy.model, copy.shared) if message.round else self.node.shared_logits
        confidence, labels = logits.softmax(1).max(1)
        # A row of zeros teaches nothing.
        is_sure = confidence[:, None] >= self.options.threshold
        guesses = (one_hot(labels, logits.shape[1]) * is_sure).float()

        def loss() -> Tensor:
            inputs, targets = copy.batch(copy.shared, guesses)
            return copy.own_loss() + cross_entropy(copy.model(inputs), targets)

        copy.train(loss)

    def messages(self) -> Exchanges:
        return {"teach_oneself": Exchange(rounds=self.options.rounds)}
