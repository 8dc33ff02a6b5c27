"""Every client trains the server's large model itself."""

from cefi.methods.fed_avg.spec import SPEC
from cefi.methods.fed_et.model import RunningMean
from cefi.methods.fed_et.rounds import Federated, weight_of
from cefi.protocol.peers import Peers


class FedAvg(Federated):
    spec = SPEC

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
