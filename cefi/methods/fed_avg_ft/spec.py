from dataclasses import replace

from cefi.core.settings import BatchSize, Count, Positive, Training
from cefi.methods.common.federated.spec import AVERAGING


class FineTuningSettings(Training):
    """Each client's training of the last global model on its own records."""

    epochs: Count = 3
    batch_size: BatchSize = 32
    lr: Positive = 1e-4


SPEC = replace(
    AVERAGING,
    code="cefi.methods.fed_avg_ft.method:FineTuned",
    label="FedAvg, fine-tuned",
    summary="FedAvg, after which each client trains the model on its own records.",
    colour="#220022",
    options={"fed_avg_ft": FineTuningSettings},
    reads=("fed_avg_ft", *(AVERAGING.reads or ())),
    search={"fed_avg_ft.epochs": (1, 3, 10), "fed_avg_ft.lr": (1e-4, 3e-4, 1e-3, 3e-3)},
)
