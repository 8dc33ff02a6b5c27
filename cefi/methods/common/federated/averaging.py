"""Every client trains the server's large model itself."""

from cefi.methods.common.federated.model import RunningMean
from cefi.methods.common.federated.rounds import Federated, weight_of
from cefi.methods.common.federated.spec import AVERAGING
from cefi.protocol.peers import Peers


class FedAvg(Federated):
    spec = AVERAGING

    @property
    def tells_size(self) -> bool:
        return True

    def architecture(self, client: int) -> str:
        return self.training.server

    def play(self, round_: int, peers: Peers) -> None:
        mean = RunningMean()
        for _, reply in self.turns(round_, peers, lambda _: self.server):
            mean.add(reply.under("parameters"), weight_of(reply))
        mean.load_into(self.server)
