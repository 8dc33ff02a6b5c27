"""Passes every sample of a data set through a frozen encoder, once, in resumable chunks."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from cefi.bench.stages.chunks import CHUNK
from cefi.bench.stages.encodings import STORE, Encoding, digest_of_samples
from cefi.bench.stages.task import Record, Task
from cefi.core.encoder_spec import EncoderSpec
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.seeds import derive
from cefi.core.storage import read_json
from cefi.models.encoding import LEAST_COSINE, Samples, encode, half_type, least_cosine

TRIED = 32  # the first samples, which are always encoded in float32 too


def run(task: Task) -> Record:
    spec, processor = EncoderSpec.model_validate(task.values["encoder"]), task.processor
    if spec.library == "transformers" and task.record("dataset")["modality"] == "text":
        spec = spec.model_copy(update={"takes_text": True})
    samples = _texts(task, spec) if spec.takes_text else _tensors(task)
    encoder = _built(task, spec)

    exact = _checked(encode(encoder, samples[:TRIED], processor, torch.float32), spec)
    dtype, cosine = torch.float32, None
    if task.values["precision"] == "half":
        half = half_type(processor)
        cosine = least_cosine(encode(encoder, samples[:TRIED], processor, half), exact)
        dtype = half if cosine >= LEAST_COSINE else dtype
    how = {"processor": processor.type, "dtype": str(dtype).removeprefix("torch.")}

    encoding = Encoding(
        Path(STORE) if task.kind.is_published else task.scratch,
        spec.model or spec.library,
        {**_identity(task, spec), **how, "samples": digest_of_samples(samples)},
    )
    with encoding.opened(exact.numpy()):
        starts = tqdm(range(0, len(samples), CHUNK), task.folder.name, delay=30, mininterval=30)
        for index, start in enumerate(starts):
            if not encoding.has(index):
                features = encode(encoder, samples[start : start + CHUNK], processor, dtype)
                encoding.write(index, _checked(features, spec, dtype).numpy())
            encoding.link(index, task.folder)
    return {"encoding": {**how, "cosine_in_half": cosine}}


def _built(task: Task, spec: EncoderSpec) -> Any:
    weights = Path(task.record("weights")["path"]) if task.kind.has_weights else None
    if weights and not weights.is_dir():
        raise CefiError(f"{weights} is gone. Delete {task.one('weights')} to fetch it again.")
    torch.manual_seed(derive(0, "encoder", spec.model))
    encoder = resolve(task.values["builder"])(spec, weights)
    return encoder.to(task.processor).eval() if isinstance(encoder, nn.Module) else encoder


def _identity(task: Task, spec: EncoderSpec) -> Record:
    """The encoder by its description, its weights and its code, wherever its folder lies."""
    described = spec.model_dump(exclude={"path", "precision", "stand_in"})
    found = {"encoder": described, "code": task.description["named_code"]}
    if task.kind.has_weights:
        weights = task.record("weights")
        # The hub's folder is named after its commit.
        found["weights"] = weights["fingerprint"] or Path(weights["path"]).name
    return found


def _checked(features: Tensor, spec: EncoderSpec, dtype: torch.dtype = torch.float32) -> Tensor:
    name, is_finite = spec.model or spec.library, features.isfinite().all()
    if dtype != torch.float32 and not is_finite:
        raise CefiError(
            f"{name} overflows in half precision ({dtype}). Run it in float32: under `encoders` "
            "in the suite, give it `precision: float32`."
        )
    if features.dim() != 2 or not is_finite:
        raise CefiError(f"{name} did not give finite features [N, D]")
    return features


def _texts(task: Task, spec: EncoderSpec) -> Samples:
    if not task.record("dataset").get("has_texts"):
        raise CefiError(
            f"{spec.model or spec.library} takes text, and the data set has none. A loader keeps "
            "its text with `Dataset.of_texts`."
        )
    texts: list[str] = read_json(task.one("dataset") / "texts.json")
    return texts


def _tensors(task: Task) -> Samples:
    is_ours = task.values["builder"].startswith("cefi.")
    inputs = torch.from_numpy(task.array("dataset", "inputs"))
    if is_ours and (inputs.dtype != torch.uint8 or inputs.dim() != 4 or inputs.shape[1] in (2, 4)):
        raise CefiError("frozen encoders take grey or RGB images with values from 0 to 255")
    return inputs
