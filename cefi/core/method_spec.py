"""What a method is, needs and gives away. The library, the planner and the report ask only this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from cefi.core.settings import Group

Family = Literal["reference", "paper", "ours", "rival", "federated", "own"]
NOT_KNOWN = "not known"
# What a results folder keeps of a user's method, for reports that cannot import it.
DESCRIPTION = ("label", "colour", "reads_labels", "sends", "shares_inputs", "shares_parameters")


@dataclass(frozen=True, kw_only=True)
class Spec:
    """The defaults assume the least: a method may read any setting, and may send its queries.

    Attributes:
        code: the import path of its class.
        label, colour: how reports show it. The colour is written as `#rrggbb`.
        options: the groups of settings that it defines, by name.
        reads: the groups of settings that it reads, or None for any.
        ignores: the keys of those groups, as `group.key`, that it does not read.
        benchmark_only: the keys that the library refuses.
        preset: the options of its class, where several methods share one class.
        search: for `cefi tune`, the values to try for each `group.key`, or key of its `Options`.

        reads_labels: whether a device reads its labelled data again in a fit.
        needs_shared_set: False if it can make one up.
        rests_on_shared_set: whether it can answer only what the shared set has shown it.
        has_server: whether a party that is no member leads it. Otherwise the first member does.
        cooperates: whether devices meet at all.
        hedges: whether its answers weigh the origin's own model in already.
        doubts_far_queries: whether the library lowers its confidence in a query like no other.
        may_lean: whether the library prefers the own model where the shared set is poor.
        is_additive: whether each member sends one message of sums, so that one can join or leave.
        newcomer_can_lead: whether a join needs nothing that only a founder has.
        is_idealised: whether it reads what no real federation could.

        sends_queries: whether anything may leave the origin for a query.
        sends_in_fit: if not, what a defence can act on, as in its setting `covers`.
        sends, reveals: its messages, and what peers learn from them, in words.
    """

    name: str = ""
    code: str = ""
    label: str = ""
    summary: str = ""
    colour: str = ""
    family: Family = "own"

    options: Mapping[str, type[Group]] = field(default_factory=dict)
    reads: tuple[str, ...] | None = None
    ignores: tuple[str, ...] = ()
    benchmark_only: tuple[str, ...] = ()
    preset: Group | None = None
    search: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    reads_labels: Literal["no", "yes", "if it has them", "not known"] = "not known"
    needs_shared_set: bool = True
    needs_common_encoder: bool = False
    rests_on_shared_set: bool = True
    has_server: bool = False
    cooperates: bool = True
    hedges: bool = False
    doubts_far_queries: bool = False
    may_lean: bool = False
    takes_epsilon: bool = False
    is_additive: bool = False
    newcomer_can_lead: bool = False
    is_idealised: bool = False

    sends_queries: bool = True
    sends_in_fit: Literal["answers", "embeddings"] | None = None
    shares_inputs: bool | None = None
    shares_parameters: str = NOT_KNOWN
    sends: str = ""
    reveals: str = ""

    def inherited(self) -> "Spec":
        """Gives the spec of a user's subclass, which works as ours does but is not described so."""
        blank = Spec()
        words = (
            *DESCRIPTION,
            "summary",
            "family",
            "reveals",
            "reads",
            "ignores",
            "preset",
            "search",
        )
        return replace(self, **{name: getattr(blank, name) for name in words})
