"""The scikit-learn models that a suite can give its members, in place of the benchmark's networks.

Such a member is wrapped as a library user wraps it, so it sends exactly the library's messages.
"""

WITHOUT_DATA = "_without_data"  # the end of a name whose member brings only its trained model
MODELS = ("logistic_regression", "random_forest")
ESTIMATORS = tuple(model + ending for model in MODELS for ending in ("", WITHOUT_DATA))
BUILDER = "cefi.bench.stages.estimators:EstimatorMembers"
AMONG_ESTIMATORS = "cefi.bench.stages.analyses.estimator_runs:runs"
