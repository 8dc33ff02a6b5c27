"""Every message of every built-in method. A member takes no other from the network."""

from collections.abc import Mapping
from dataclasses import replace

import torch

from cefi.core.draws import Discarding
from cefi.core.errors import CefiError
from cefi.methods.alignment import CONSENSUS
from cefi.methods.auto.method import MADE_UP_ROWS, Auto
from cefi.methods.baselines import COMPARED_ROWS, EdgeEnsemble, InputSharing
from cefi.methods.contrastive import Contrastive
from cefi.methods.deep import Deep
from cefi.methods.ensemble import Ensemble
from cefi.methods.federated.rounds import Federated
from cefi.methods.gcca import Gcca
from cefi.methods.moments.method import Moments
from cefi.methods.per_device import PerDevice
from cefi.methods.pooled import Pooled
from cefi.methods.rivals.analytic import Analytic
from cefi.methods.rivals.weighted import Weighted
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

    def lesson(self, part: Part) -> dict[str, Shape]:
        return {"scores": self.scores(part), "class_counts": self.counts(part)}

    def means(self, dtype: torch.dtype) -> dict[str, Shape]:
        """Of the classes that the message itself names, which may be none."""
        return {
            "class_names": TEXT,
            "class_counts": Shape(("C",), dtype, least=0, optional=True),
            "scores": Shape((self.shared_size, "C"), dtype, optional=True),
        }

    def claims(self) -> dict[str, Shape]:
        """The method compares the shared set's size, which a made-up one gets only in the fit."""
        return {
            "class_names": TEXT,
            "sites": Shape((range(1, self.members + 1), 3), torch.int64, least=0),
            "class_counts": Shape(("M",), least=0, optional=True),
            "scores": Shape(("S", "M"), optional=True),
        }

    def made_up(self, ending: str = "") -> dict[str, Shape]:
        sides = range(1, MADE_UP_ROWS + 1), f"D{ending}"
        rows = Shape(sides, torch.float64, optional=True, may_be_missing=True)
        return {f"made_up{ending}": rows, f"columns{ending}": replace(TEXT, optional=True)}

    def analytic(self, part: Part) -> dict[str, Exchange]:
        if CONSENSUS not in part.node.layers:
            raise CefiError("moments come only after the alignment")
        classes = len(part.node.classes)
        width = part.node.layers[CONSENSUS](part.node.shared_features[:1]).shape[1]
        moments = {
            "class_counts": Shape((classes,), torch.float64, least=0),
            "class_sums": Shape((classes, width), torch.float64),
            "second_moments": Shape((width, width), torch.float64),
        }
        head = {"parameters/weight": Shape((classes, width)), "parameters/bias": Shape((classes,))}
        return {
            "tell_moments": Exchange(reply=moments),
            "keep_head": Exchange({**head, "class_counts": self.counts(part)}),
        }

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

            case Weighted(), "score":
                weights = Shape((self.shared_size,), least=0)
                return Exchange(reply={**self.lesson(part), "weights": weights})
            case Pooled(), "score":
                return Exchange(reply=self.lesson(part))
            case Pooled(), "learn":
                return Exchange(self.lesson(part))
            case Deep(), "revise":
                revised = {"scores": self.scores(part)}
                return Exchange(self.lesson(part), revised, rounds=settings.deep.rounds - 1)

            case Auto(), "make_up" if not self.shared_size:
                return Exchange({"sizes": SIZE}, self.made_up())
            case Auto(), "adopt" if not self.shared_size:
                parts = (self.made_up(f"/{k}").items() for k in range(self.members))
                return Exchange({name: shape for part in parts for name, shape in part})
            case Auto(), "tell_claims" | "recall_claims":
                return Exchange(reply=self.claims())
            case Auto(), "learn_claims":
                return Exchange(self.claims())
            case Moments(), "tell_means":
                return Exchange(reply=self.means(torch.float32))
            case Moments(), "learn_means":
                holders = Shape(("C",), torch.float64, least=1, optional=True)
                about = {"holders": holders, "sizes": SIZE, "digests": TEXT}
                return Exchange(self.means(torch.float64) | about)
            case Analytic(), "tell_moments" | "keep_head":
                return self.analytic(part)[operation]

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
                sizes = {"sizes": SIZE} if trainer.tells_size else {}
                return Exchange(model, model | sizes, rounds=settings.fed_et.rounds)
            case Federated() as trainer, "keep_model":
                return Exchange(_parameters(trainer, settings.fed_et.server))
        return None


def _parameters(trainer: Federated, head: str) -> dict[str, Shape]:
    with Discarding():
        state = as_kind("parameters", trainer.build(head, trainer.public).state_dict())
    return {name: Shape(tuple(value.shape), value.dtype) for name, value in state.items()}


def guard_of(method: Method, members: int, shared_size: int) -> Guard:
    declarations = Declarations(members, shared_size)

    def declared(operation: str, answerer: int) -> Exchange | None:
        found = (declarations.of(part, operation, answerer) for part in method.parts)
        return next(filter(None, found), None)

    return Guard(declared, method.node.processor)
