"""A device that takes part in a federation over the network."""

import asyncio
import logging
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd
import torch

from cefi.api import batches
from cefi.api.calls import ModelError
from cefi.api.chosen import Chosen, MethodArgument
from cefi.api.class_mix import ClassMix
from cefi.api.classifier import Classifier
from cefi.api.device import Device
from cefi.api.evaluation import Evaluation
from cefi.api.labels import labels_of
from cefi.api.member.desk import Desk
from cefi.api.member.leading import Leader
from cefi.api.member.terms import Terms, settings_of
from cefi.api.origin import Origin
from cefi.api.prediction import Prediction
from cefi.core.errors import CefiError, CefiWarning, unknown
from cefi.core.hardware import check_card
from cefi.core.locks import take
from cefi.core.recipes import AUTO
from cefi.core.settings import Settings
from cefi.core.validation import LocatedError, validate
from cefi.network.asking import Patience
from cefi.network.envelopes import Envelope, opened
from cefi.network.link import Link
from cefi.network.roster import Roster
from cefi.network.sent_log import SentLog
from cefi.network.transport import Remote
from cefi.protocol.defence import Defence, defended
from cefi.protocol.messages import Message
from cefi.protocol.peers import Peers
from cefi.protocol.transport import Counted

T = TypeVar("T")
RELEASES = "releases.safetensors"
log = logging.getLogger("cefi")


class Member:
    """Connects to the hub, and serves its peers in the background until it is closed.

    Args:
        folder: the member's own, from `cefi network setup`. Its layers and its log go there too.
        shared: its copy of the shared set. Under `cefi_auto`, members with tables may have none.
        methods: those that it agrees to: built-in names or subclasses of `cefi.Method`, or a
            mapping from names of your choice to anything that `Federation` takes as a method.
            By default it is `cefi_auto`.
        settings: as for `Federation`. It joins no fit whose settings differ.
        timeout: the seconds that a query waits for its peers.
        patience: the seconds that a fit waits for a peer that is silent, or not there yet.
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
        timeout: float = 5,
        patience: float = 60,
        compute_on: str | torch.device | None = None,
        serve: bool = True,
    ) -> None:
        self.folder, self.device, self.timeout, self.serves = Path(folder), device, timeout, serve
        roster, shared = Roster.read(self.folder), batches.unlabelled(shared)
        accepted = _accepted([AUTO] if methods is None else methods, settings or {})
        for chosen in accepted.values():
            chosen.check_fit({}, shared)
            if methods is not None:
                chosen.check_settings()
        # A folder may hold a fit by the default of an earlier release.
        stored = {"cefi_strict": replace(accepted[AUTO], is_named=False)} if methods is None else {}
        if not (timeout > 0 and patience > 0):
            raise CefiError("timeout and patience must be positive numbers of seconds")
        processor = torch.device(compute_on or ("cuda" if torch.cuda.is_available() else "cpu"))
        check_card(processor)
        self.name, self.training_bytes = roster.me, dict[str, int]()
        self._closed = threading.Event()
        with ExitStack() as stack:
            if serve:
                if not (lock := take(self.folder / ".lock", wait=False)):
                    raise CefiError(
                        f"{self.name} is serving already. To only ask, say serve=False."
                    )
                stack.enter_context(lock)
            stack.enter_context(device.releases.kept_in(self.folder / RELEASES, is_written=serve))
            self._log = stack.enter_context(closing(SentLog(self.folder)))
            self._desk = Desk(self.folder, device, shared, accepted, stored, processor, patience)
            # Two threads, so that queries are answered during a fit.
            self._answering, self._fitting = (ThreadPoolExecutor(1) for _ in range(2))
            for executor in (self._answering, self._fitting):
                stack.callback(executor.shutdown, cancel_futures=True)
            serving = (self._handle, self._desk.greeting) if serve else None
            self._link = Link(self.folder, roster, serving)
            stack.callback(self._link.close)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._stack.close()

    def serve_forever(self) -> None:
        """Until Ctrl-C, until another thread closes it, or until the hub drops it for good."""
        with self:
            while not self._closed.wait(1):
                if (why := self._link.dismissal) and not self._closed.is_set():
                    raise CefiError(f"the hub has dropped {self.name}: {why}")

    @property
    def fit_name(self) -> str | None:
        """The digest of the fit by which it asks, if it has one."""
        return self._desk.current.stored.fit if self._desk.current else None

    @property
    def members(self) -> list[str]:
        """Those of that fit. A prediction's `devices` and `missing` are positions in this list."""
        return list(self._desk.current.stored.members) if self._desk.current else []

    def fit(
        self, method: str | None = None, members: Sequence[str] | None = None, seed: int = 0
    ) -> Self:
        """Lead a fit. Until it has ended, everyone goes on answering by the previous one.

        Args:
            method: one of its `methods`, by name; by default the first.
            members: by default all that its federation.json lists.
        """
        desk = self._desk
        if not self.serves:
            raise CefiError("only the process that serves can lead a fit")
        method = method or next(iter(desk.accepted))
        if method not in desk.accepted:
            raise CefiError(unknown("accepted method", method, desk.accepted))
        values = {"method": method, "settings": settings_of(desk.chosen(method)), "seed": seed}
        named = Roster.read(self.folder).members if members is None else members
        try:
            terms = validate(Terms, {**values, "members": named, "shared": desk.shared_set})
        except LocatedError as error:
            raise CefiError(f"{error.place[0]}: {error}") from error
        self.training_bytes = dict(Leader(desk, self._link, self._log, terms).lead())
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

        def question(origin: Origin, members: list[int]) -> Prediction:
            return origin.predict(
                inputs,
                members,
                rule=rule,
                class_mix=class_mix,
                min_confidence=min_confidence,
                lean=lean,
            )

        return self._ask(absent, question)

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

        def question(origin: Origin, members: list[int]) -> Evaluation:
            return origin.evaluate(
                inputs, truth, members, rule=rule, class_mix=class_mix, lean=lean
            )

        return self._ask(absent, question)

    def adapt(self, inputs: Any) -> Self:
        """As `Federation.adapt`. It holds for the current fit, also after a restart."""
        if not self.serves:
            raise CefiError("only the process that serves can adapt")
        served = self._desk.current
        layers = self._ask((), lambda origin, _: origin.adapted(inputs))
        assert served
        self._desk.rewrite(served, layers)
        return self

    def classifier(self) -> Classifier:
        """As `Federation.classifier`. It keeps the current fit, whatever fit comes later."""
        served = self._desk.current
        origin = self._ask((), lambda origin, _: origin)
        assert served
        return Classifier.of(origin, self._desk.servable[served.stored.method])

    def foreign_share(self) -> float:
        """As `Federation.foreign_share`."""
        return self._ask((), lambda origin, _: origin.foreign_share)

    def screening(self) -> pd.DataFrame:
        """As `Federation.screening`."""
        return self._ask((), lambda origin, _: origin.screening())

    def _ask(self, absent: Iterable[str], question: Callable[[Origin, list[int]], T]) -> T:
        if self._closed.is_set():
            raise CefiError(f"{self.name} has been closed")
        if not (served := self._desk.current):
            raise CefiError(f"{self.name} has no fit yet. Call fit, here or at another member.")
        names, node = served.stored.members, served.method.node
        gone = {absent} if isinstance(absent, str) else set(absent)
        for name in gone - (set(names) - {self.name}):
            raise CefiError(unknown("peer", name, set(names) - {self.name}))
        failed: dict[int, str] = {}

        def connect(members: Sequence[int]) -> tuple[Peers, Counter[str]]:
            envelope, patience = (
                Envelope(purpose="query", fit=served.stored.fit),
                Patience(self.timeout),
            )
            remote = Remote(
                self._link, self._log, envelope, names, served.guard, patience, {}, failed
            )
            counted = Counted(remote)
            transport = defended(counted, {node.position: Defence.of(served.method, is_query=True)})
            return Peers(node.position, members, transport, node.handle), counted.ledger

        origin = Origin(
            served.device, served.layers, served.method, connect, dict(enumerate(names))
        )
        members = [position for position, name in enumerate(names) if name not in gone]
        try:
            found = question(origin, members)
        except CefiError:
            if not failed:
                raise
            # A peer has answered and then failed to give what the rule needs. Ask without it.
            found = question(origin, members)
        for position, why in failed.items():
            warnings.warn(f"the answer lacks {names[position]}: {why}", CefiWarning, stacklevel=3)
        return found

    async def _handle(self, peer: str, content: bytes) -> bytes:
        envelope, message = opened(content)
        executor = self._answering if envelope.purpose == "query" else self._fitting
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(executor, self._reply, peer, envelope, message)

    def _reply(self, peer: str, envelope: Envelope, message: Message) -> bytes:
        handle = self._desk.answer if envelope.purpose == "query" else self._desk.take_part
        try:
            return self._log.sealed(peer, envelope, handle(peer, envelope, message))
        except Exception as error:
            if isinstance(error, CefiError) and not isinstance(error, ModelError):
                log.warning("%s refused %s's %r: %s", self.name, peer, message.operation, error)
                raise
            # Its text may show private data, so it stays here.
            log.exception("%s failed at %s's %r", self.name, peer, message.operation)
            raise CefiError(f"it met a {type(error).__name__}; see its own log") from error


def _accepted(
    methods: Iterable[MethodArgument] | Mapping[str, MethodArgument], settings: Mapping[str, Any]
) -> dict[str, Chosen]:
    if not isinstance(methods, Mapping):
        listed = [methods] if isinstance(methods, str | type) else list(methods)
        if any(isinstance(method, Mapping) for method in listed):
            raise CefiError(
                "give a method of parts a name: methods={'mine': {'alignment': 'gcca'}}"
            )
        methods = {getattr(method, "__name__", str(method)): method for method in listed}
    if not methods:
        raise CefiError("a member must accept at least one method")
    has_own = any(isinstance(method, type) or ":" in str(method) for method in methods.values())
    ours = {key: value for key, value in settings.items() if key in Settings.model_fields}
    accepted = {}
    for name, method in methods.items():
        is_own = isinstance(method, type) or (isinstance(method, str) and ":" in method)
        accepted[name] = Chosen.of(method, ours if has_own and not is_own else settings)
        if not accepted[name].kind.cooperates:
            raise CefiError(f"under {name} nobody cooperates, so it needs no network")
    unread = frozenset.intersection(*(chosen.unread for chosen in accepted.values()))
    return {name: replace(chosen, given=unread) for name, chosen in accepted.items()}
