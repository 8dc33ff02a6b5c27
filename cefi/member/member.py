"""A device that takes part in a federation over the network."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, get_args

import pandas as pd
import torch

from cefi.adapters import batches
from cefi.adapters.labels import labels_of
from cefi.answering.class_mix import ClassMix
from cefi.answering.prediction import Prediction
from cefi.api.classifier import Classifier
from cefi.api.device import Device
from cefi.api.origin import FAR_OUT, Origin
from cefi.api.resolved import MethodArgument
from cefi.core.errors import CefiError, CefiWarning, unknown
from cefi.core.hardware import check_card
from cefi.core.locks import take
from cefi.core.validation import checked
from cefi.member.accepting import accepted_methods
from cefi.member.fit_server import FitServer
from cefi.member.orders import Order
from cefi.member.query_log import QueryLog
from cefi.member.service import Service
from cefi.member.staging import GoLive
from cefi.member.store import FitStore, Served
from cefi.methods.catalogue import DEFAULT
from cefi.network.roster import Roster
from cefi.scoring.evaluation import Evaluation
from cefi.stored.migrations import EARLIER_DEFAULT

RELEASES = "releases.safetensors"


class Member:
    """Connects to the hub, and serves its peers in the background until it is closed.

    Args:
        folder: the member's own, from `cefi network setup`. Its layers and its log go there too.
        shared: its copy of the shared set. Under `cefi_auto`, members with tables may have none.
        methods: those that it agrees to: built-in names or subclasses of `cefi.Method`, or a
            mapping from names of your choice to anything that `Federation` takes as a method.
            By default it is `cefi_auto`.
        settings: as for `Federation`. It joins no fit whose settings differ.
        leaders: the peers whose fits it joins; by default any.
        go_live: whether a new fit takes the live one's place: if it has been `checked` on the
            device's own rows and on the shared set; `always`; or `never`, until it is promoted.
        timeout: the seconds that a query waits for its peers.
        patience: the seconds that a fit waits for a peer that is silent, or not there yet.
        compute_on, cuda_graphs: as for `Federation`, but graphs are off unless you ask for them.
        serve: False only asks, by the stored layers, beside another process that serves.
    """

    def __init__(
        self,
        folder: str | Path,
        device: Device,
        shared: Any = None,
        methods: Iterable[MethodArgument] | Mapping[str, MethodArgument] | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        leaders: Iterable[str] | None = None,
        go_live: GoLive = "checked",
        timeout: float = 5,
        patience: float = 60,
        compute_on: str | torch.device | None = None,
        cuda_graphs: bool = False,
        serve: bool = True,
    ) -> None:
        self.folder = Path(folder)
        roster, shared = Roster.read(self.folder), batches.unlabelled(shared)
        accepted = accepted_methods([DEFAULT] if methods is None else methods, settings or {})
        for resolved in accepted.values():
            resolved.check_fit({}, shared)
            if methods is not None:
                resolved.check_settings()
        stored = {}
        if methods is None:
            stored[EARLIER_DEFAULT] = replace(accepted[DEFAULT], is_named=False)
        if not (timeout > 0 and patience > 0):
            raise CefiError("timeout and patience must be positive numbers of seconds")
        if go_live not in get_args(GoLive):
            raise CefiError(unknown("value of go_live", go_live, get_args(GoLive)))
        leaders = None if leaders is None else {leaders} if isinstance(leaders, str) else {*leaders}
        for name in set(leaders or ()) - set(roster.members):
            raise CefiError(unknown("leader", name, roster.members))
        processor = torch.device(compute_on or ("cuda" if torch.cuda.is_available() else "cpu"))
        check_card(processor)
        self.name, self.training_bytes = roster.me, dict[str, int]()
        self._queries = QueryLog(self.folder)
        with ExitStack() as stack:
            if serve:
                if not (lock := take(self.folder / ".lock", wait=False)):
                    raise CefiError(
                        f"{self.name} is serving already. To only ask, say serve=False."
                    )
                stack.enter_context(lock)
            stack.enter_context(
                device.store.releases.kept_in(self.folder / RELEASES, is_written=serve)
            )
            self._store = FitStore(self.folder, self.name, device, shared, stored | accepted)
            if problem := self._store.problem:
                warnings.warn(f"{self.name} starts, but {problem}", CefiWarning, stacklevel=2)
            fit_server = FitServer(self._store, accepted, leaders, processor, cuda_graphs, patience)
            self._service = Service(fit_server, go_live, timeout, serve)
            stack.callback(self._service.close)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def serve_forever(self) -> None:
        """Serve until Ctrl-C, until another thread closes it, or until the hub refuses it."""
        with self:
            while not self._service.closed.wait(0.5):
                if self.dismissal:
                    raise CefiError(f"{self.name} has left the hub: {self.dismissal}")

    @property
    def dismissal(self) -> str | None:
        """Why it has stopped trying the hub, if it has."""
        board = self._service.link.board
        return board.trouble if board.is_dismissed else None

    @property
    def device(self) -> Device:
        """The device that takes part in new fits."""
        return self._store.devices[0]

    @property
    def timeout(self) -> float:
        return self._service.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._service.timeout = seconds

    @property
    def is_connected(self) -> bool:
        return self._service.link.board.client.is_connected

    @property
    def fit_name(self) -> str | None:
        """The name of the fit by which it answers, if it has one."""
        return current.stored.fit if (current := self._store.current) else None

    @property
    def members(self) -> list[str]:
        """The live fit's members. A prediction's `devices` and `missing` index this list."""
        return list(current.stored.members) if (current := self._store.current) else [self.name]

    def fit(
        self,
        method: str | None = None,
        members: Sequence[str] | None = None,
        seed: int = 0,
        device: Device | None = None,
    ) -> Self:
        """Lead a fit. Each member then decides whether it goes live there.

        Args:
            method: one of its `methods`, by name; by default the first.
            members: who must all take part. By default it is all that its federation.json lists,
                less those that stay away for `patience`.
            device: a retrained model, for this fit and later ones. The old one answers until then.
        """
        if not self._service.is_serving:
            raise CefiError("only the process that serves can lead a fit")
        order = checked(Order, {"method": method, "members": members, "seed": seed})
        fit, ledger, away = self._service.lead(order, device)
        self.training_bytes = dict(ledger)
        if away:
            warnings.warn(f"the fit went on without {sorted(away)}", CefiWarning, stacklevel=2)
        if (fits := self._store.fits).live != fit:
            found = f"the fit {fit[:12]} is only staged. Its check {fits.stored[fit].check}"
            warnings.warn(f"{found}. `promote` puts it live.", CefiWarning, stacklevel=2)
        return self

    def fits(self) -> pd.DataFrame:
        """Each stored fit's state, time, leader, method, members and check. The newest is last."""
        columns = ["fit", "state", "time", "leader", "method", "members", "check"]
        return pd.DataFrame(self._store.fits.rows(), columns=columns)

    def promote(self, fit: str | None = None) -> Self:
        """Put a stored fit live, whatever its check. By default that is the newest."""
        name = self._store.served(self._store.fits.named(fit)).stored.fit
        self._store.change(lambda fits: fits.decided("promote", name))
        return self

    def rollback(self) -> Self:
        """Go back to the fit that was live before this one."""
        self._store.change(lambda fits: fits.decided("rollback"))
        return self

    def pin(self, is_pinned: bool = True) -> Self:
        """Pin the live fit, so that new ones stay staged. With False, unpin it."""
        self._store.change(lambda fits: fits.decided("pin" if is_pinned else "unpin"))
        return self

    def predict(
        self,
        inputs: Any,
        *,
        absent: Iterable[str] = (),
        rule: str | None = None,
        class_mix: ClassMix | None = None,
        min_confidence: float = 0,
        lean: bool | None = None,
    ) -> Prediction:
        """As `Federation.predict`, with this member as the origin.

        A peer that is away, too slow or wrong is left out, with a warning, and listed as `missing`.
        """
        inputs = batches.unlabelled(inputs, is_ordered=True)
        served = self._served(inputs)
        with self._asking(served, absent) as origin:
            found = origin.predict(
                inputs, rule=rule, class_mix=class_mix, min_confidence=min_confidence, lean=lean
            )
        self._service.health.queries += 1
        if origin.safeguards.seen:  # otherwise it cannot tell which are far out
            far_out, odd = (
                int((found.familiarity < FAR_OUT).sum()),
                Counter(filter(None, found.odd_columns)),
            )
            self._queries.add(served.stored.fit, len(found.labels), far_out, odd)
        return found

    def evaluate(
        self,
        inputs: Any,
        labels: Iterable[Any],
        *,
        absent: Iterable[str] = (),
        rule: str | None = None,
        class_mix: ClassMix | None = None,
        lean: bool | None = None,
    ) -> Evaluation:
        """As `Federation.evaluate`. The inputs go out as queries do, and the labels stay here."""
        truth = labels_of(labels, self.device.classes)
        inputs = batches.unlabelled(inputs, is_ordered=True)
        with self._asking(self._served(inputs), absent) as origin:
            return origin.evaluate(inputs, truth, rule=rule, class_mix=class_mix, lean=lean)

    def adapt(self, inputs: Any) -> Self:
        """As `Federation.adapt`. It holds after a restart, and under later fits."""
        if not self._service.is_serving:
            raise CefiError("only the process that serves can adapt")
        served = self._served()
        layers = self._service.origin(served).adapted(inputs)
        stored = self._store.fits.stored[served.stored.fit]
        self._store.add(stored.model_copy(update={"revision": stored.revision + 1}), layers)
        return self

    def classifier(self) -> Classifier:
        """As `Federation.classifier`. It keeps the live fit, whatever fit comes later."""
        return Classifier.of(self._service.origin(self._served()))

    def foreign_share(self) -> float:
        """As `Federation.foreign_share`."""
        return self._service.origin(self._served()).foreign_share

    def screening(self) -> pd.DataFrame:
        """As `Federation.screening`."""
        return self._service.origin(self._served()).screening()

    def _served(self, inputs: Any = None) -> Served:
        """Gives the fit by which it answers. With none, its own model answers `inputs`."""
        if self._service.closed.is_set():
            raise CefiError(f"{self.name} has been closed")
        if served := self._store.current:
            return served
        if inputs is None:
            raise CefiError(f"{self.name} has no fit yet. Call fit, here or at another member.")
        warnings.warn(f"{self.name} has no fit, and answers alone", CefiWarning, stacklevel=3)
        return self._store.alone(batches.first(inputs, 2))

    @contextmanager
    def _asking(self, served: Served, absent: Iterable[str]) -> Iterator[Origin]:
        """Gives this member as the origin of one call, and then warns of peers that failed."""
        gone = {absent} if isinstance(absent, str) else set(absent)
        peers = {*served.stored.members, *(Roster.read(self.folder).members if gone else ())}
        for name in gone - (peers - {self.name}):
            raise CefiError(unknown("peer", name, peers - {self.name}))
        origin = self._service.origin(served, gone)
        yield origin
        for peer, why in origin.peers.failed.items():
            warnings.warn(
                f"the answer lacks {origin.names[peer]}: {why}", CefiWarning, stacklevel=4
            )
