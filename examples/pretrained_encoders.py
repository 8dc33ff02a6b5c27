"""Three organisations with different pretrained encoders, each knowing only some digits.

It downloads about 240 MB of weights, and takes a minute or two on a CPU.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from cefi import Device, Federation
from cefi.core.encoder_spec import EncoderSpec
from cefi.core.imports import resolve
from cefi.core.registry import LIBRARIES
from cefi.data.digits import read_digits
from cefi.models.training import infer
from cefi.models.weights import locate

ORGANISATIONS = {
    "north": ("timm", "timm/resnet18.a1_in1k", [0, 1, 2, 3]),
    "south": ("timm", "timm/resnet50.a1_in1k", [6, 5, 4, 3]),
    "west": ("transformers", "facebook/dinov2-small", [7, 8, 9]),
}
# Saved layers fit only the weights that they were trained on, and a model's main branch can move.
REVISIONS = {
    "north": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "south": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "west": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}

digits = read_digits()
private, shared, queries = np.split(np.random.default_rng(0).permutation(900), [450, 750])

devices = []
for name, (library, model, classes) in ORGANISATIONS.items():
    spec = EncoderSpec(library=library, model=model, revision=REVISIONS[name], image_size=56)
    head = resolve(LIBRARIES[library])(spec, locate(spec))  # or any module of your own
    rows = private[np.isin(digits.labels[private], classes)]
    images, labels = digits.inputs[rows], digits.labels[rows]
    tail = LogisticRegression(max_iter=1000).fit(infer(head, torch.from_numpy(images)), labels)
    devices.append(
        Device(
            head,
            tail.predict_proba,
            tail.classes_,
            outputs="probabilities",
            data=(images, labels),
            name=name,
        )
    )

truth = digits.labels[queries]
print(f"north alone: at most {np.isin(truth, devices[0].classes).mean():.3f}")
for method in ("cefi_strict", "cefi_plus"):
    federation = Federation(devices, method).fit(digits.inputs[shared])
    answer = federation.predict(digits.inputs[queries], origin="north")
    print(
        f"{method}: {(answer.labels == truth).mean():.3f}, for "
        f"{sum(federation.training_bytes.values()):,} bytes in training "
        f"and {answer.bytes_sent // len(queries):,} a query"
    )

# Each organisation stores its own cooperative layers, and nothing of the others'.
with tempfile.TemporaryDirectory() as folder:
    devices[0].save(Path(folder, "north.safetensors"))
    devices[0].load(Path(folder, "north.safetensors"))
