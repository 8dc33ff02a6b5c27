"""FedAvg (McMahan et al., 2017): every client trains the server's large model itself."""

from cefi.methods.federated.rounds import Federated, RunningMean
from cefi.models.training import snapshot


class FedAvg(Federated):
    def play(self, round_: int) -> None:
        start, mean = snapshot(self.server), RunningMean()
        for index in self.sample(round_):
            trained = self.client_turn(self.server, start, index, round_)
            mean.add(trained, weight=len(self.clients[index].rows))
        mean.load_into(self.server)
