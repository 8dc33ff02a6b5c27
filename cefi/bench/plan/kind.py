"""What the planner tells a stage about the kind of job that it runs."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Kind:
    """All of it follows from a job's settings and its upstream jobs, so it is no part of its key.

    Attributes:
        is_frozen: whether its models take the features of frozen encoders, and not raw samples.
        is_centralised: whether one model has all the private rows, so that there is no partition.
        has_local_models: whether it starts from the devices' trained models.
        has_estimators: whether its members have scikit-learn models, which it trains itself.
        has_views: whether it starts from each device's features of the shared set.
        has_foreign_shared_set: whether that set is made up, or is another data set's.
        is_aligned: whether an earlier job has fitted the devices' CE layers.
        has_weights: whether an earlier job has found its encoder's weights.
        is_published: whether it encodes a published data set, and not a user's own.
    """

    is_frozen: bool = False
    is_centralised: bool = False
    has_local_models: bool = False
    has_estimators: bool = False
    has_views: bool = False
    has_foreign_shared_set: bool = False
    is_aligned: bool = False
    has_weights: bool = False
    is_published: bool = False
