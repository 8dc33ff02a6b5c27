"""FedProto (arXiv 2105.00243): local training, regularised by the mean of each class."""

from torch import Tensor

from cefi.methods.common.discriminant import means
from cefi.methods.common.prototypes import Approaching
from cefi.methods.fed_proto.spec import SPEC, FedProtoSettings


class FedProto(Approaching):
    Options = FedProtoSettings
    options: FedProtoSettings
    spec = SPEC

    def prototypes(self, centres: Tensor, counts: Tensor, round_: int) -> Tensor:
        return means(counts.sum(0), (counts[:, :, None] * centres).sum(0))
