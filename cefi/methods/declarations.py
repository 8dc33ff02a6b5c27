"""Every message of every built-in method. A member takes no other from the network."""

from collections.abc import Mapping

import torch

from cefi.core.draws import SEEDING, seeded
from cefi.methods.baselines import COMPARED_ROWS, EdgeEnsemble, InputSharing
from cefi.methods.contrastive import Contrastive
from cefi.methods.ensemble import Ensemble
from cefi.methods.federated.fed_avg import FedAvg
from cefi.methods.federated.rounds import Federated
from cefi.methods.gcca import Gcca
from cefi.methods.per_device import PerDevice
from cefi.methods.pooled import Pooled
from cefi.protocol.guard import Exchange, Guard, Shape
from cefi.protocol.messages import as_kind
from cefi.protocol.method import Method, Part

TEXT = Shape((range(1, 1 << 20),), torch.uint8)
SIZE = Shape((), torch.int64, least=1)


class Declarations:
    """Sizes follow from what the node knows, so each is worked out when it is first needed.

    Args:
        members: how many take part.
        shared_size: the number of shared samples.
    """

    def __init__(self, members: int, shared_size: int) -> None:
        self.members, self.shared_size = members, shared_size

    def scores(self, part: Part, optional: bool = False) -> Shape:
        return Shape((self.shared_size, len(part.node.classes)), optional=optional)

    def counts(self, part: Part, optional: bool = False) -> Shape:
        return Shape((len(part.node.classes),), least=0, optional=optional)

    def classify(self, part: Part, kind: str, query: Shape) -> Exchange:
        logits = Shape(("N", len(part.node.classes)))
        return Exchange({kind: query}, {"logits": logits}, in_queries=True)

    def of(self, part: Part, operation: str, answerer: int) -> Exchange | None:
        """A user's class adds its own through a function `messages()`."""
        own: Mapping[str, Exchange] = getattr(part, "messages", dict)()
        if operation in own:
            return own[operation]
        node, settings = part.node, part.settings
        batch = Shape((min(self.shared_size, settings.ce.batch_size), settings.ce.width))
        match part, operation:
            case Method(), "introduce":
                return Exchange(reply={"class_names": TEXT, "sizes": SIZE})
            case Method(), "agree":
                return Exchange({"class_names": TEXT})
            case Method(), "finish":
                return Exchange(reply={"digests": TEXT})
            case Method(), "seal":
                return Exchange({"digests": TEXT})

            case Ensemble(), "count_classes":
                return Exchange()
            case Ensemble(), "tell_class_counts":
                return Exchange(reply={"class_counts": self.counts(part)}, in_queries=True)
            case Ensemble(), "tell_scores":
                return Exchange(reply={"scores": self.scores(part, True)}, in_queries=True)
            case Ensemble(), "note":
                facts = {"class_counts": self.counts(part, True), "scores": self.scores(part, True)}
                others = [k for k in range(self.members) if k != answerer]
                return Exchange({f"{kind}/{k}": facts[kind] for kind in facts for k in others})

            case Contrastive(), "begin_alignment" | "end_alignment":
                return Exchange()
            case Contrastive(), "begin_epoch":
                return Exchange(rounds=settings.ce.epochs)
            case Contrastive(), "embed_batch":
                return Exchange(reply={"embedding": batch})
            case Contrastive(), "descend":
                return Exchange({"gradient": batch})
            case Gcca(), "whiten":
                view = Shape((self.shared_size, range(1, settings.gcca.components + 1)))
                return Exchange(reply={"whitened_features": view})
            case Gcca(), "regress":
                target = Shape((self.shared_size, range(1, settings.gcca.width + 1)))
                return Exchange({"consensus": target})
            case PerDevice(), "distil":
                return Exchange()
            case PerDevice(), "classify":
                width = node.layers["output"].state_dict()["0.weight"].shape[1]
                return self.classify(part, "embedding", Shape(("N", width)))

            case Pooled(), "score":
                return Exchange(
                    reply={"scores": self.scores(part), "class_counts": self.counts(part)}
                )
            case Pooled(), "learn":
                return Exchange({"scores": self.scores(part), "class_counts": self.counts(part)})

            case InputSharing(), "score_shared_set":
                return Exchange()
            case EdgeEnsemble(), "show_features":
                return Exchange(reply={"features": Shape((COMPARED_ROWS, "D"))})
            case EdgeEnsemble(), "classify":
                return self.classify(part, "features", Shape(("N", node.shared_features.shape[1])))
            case InputSharing(), "classify":
                like = node.me.packed(node.me.shared)
                raw = Shape(("N", *like.shape[1:]), like.dtype, may_be_missing=True)
                return self.classify(part, "input", raw)

            case Federated() as trainer, "train":
                model = _parameters(trainer, trainer.architecture(answerer))
                sizes = {"sizes": SIZE} if isinstance(trainer, FedAvg) else {}
                return Exchange(model, model | sizes, rounds=settings.fed_et.rounds)
            case Federated() as trainer, "keep_model":
                return Exchange(_parameters(trainer, settings.fed_et.server))
        return None


def _parameters(trainer: Federated, head: str) -> dict[str, Shape]:
    with SEEDING, seeded(0):
        state = as_kind("parameters", trainer.build(head, trainer.public).state_dict())
    return {name: Shape(tuple(value.shape), value.dtype) for name, value in state.items()}


def guard_of(method: Method, members: int, shared_size: int) -> Guard:
    declarations = Declarations(members, shared_size)

    def declared(operation: str, answerer: int) -> Exchange | None:
        found = (declarations.of(part, operation, answerer) for part in method.parts)
        return next(filter(None, found), None)

    return Guard(declared, method.node.processor)
