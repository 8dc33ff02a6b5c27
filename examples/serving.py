"""A clinic's classifier behind MLflow's model server, asked over HTTP.

It needs `pip install lightgbm mlflow-skinny psutil`.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd
import psutil
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

from cefi import Device, Federation

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
import mlflow.sklearn


def patients(count: int, seed: int) -> tuple[pd.DataFrame, Any]:
    """Makes up a clinic's table, and an outcome that few of its patients have."""
    rng = np.random.default_rng(seed)
    age, lactate = rng.normal(60, 10, count).round(), rng.lognormal(0.5, 0.4, count).round(1)
    ward = rng.choice(["medical", "surgical", "emergency"], count)
    odds = 0.08 * (age - 60) + lactate + (ward == "emergency") - 5.8
    table = pd.DataFrame({"age": age, "lactate": lactate, "ward": pd.Categorical(ward)})
    return table, (rng.logistic(size=count) < odds).astype(int)


devices = []
for seed, count in enumerate([300, 2000, 1500]):
    data = patients(count, seed)
    model = LGBMClassifier(n_estimators=40, max_depth=3, verbose=-1).fit(*data)
    devices.append(Device.from_sklearn(model, data=data))
classifier = Federation(devices).fit().classifier(0)
queries, outcomes = patients(2000, 9)

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
body = {"dataframe_split": queries.to_dict("split", index=False)}
request = Request(f"http://127.0.0.1:{port}/invocations", json.dumps(body).encode())
request.add_header("Content-Type", "application/json")

with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/model"
    mlflow.sklearn.save_model(
        classifier,
        path,
        serialization_format="pickle",
        pip_requirements=[],
        pyfunc_predict_fn="predict_proba",
    )
    flags = ["--model-uri", path, "--env-manager", "local", "--host", "127.0.0.1", f"--port={port}"]
    server = psutil.Popen(
        ["mlflow", "models", "serve", *flags], stdout=subprocess.DEVNULL, cwd=folder
    )
    try:
        while server.poll() is None:
            try:
                served = np.array(json.load(urlopen(request))["predictions"])
                break
            except URLError as error:
                if not isinstance(error.reason, ConnectionError):
                    raise
                time.sleep(0.5)
        else:
            sys.exit("The server has stopped.")
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()

print(f"AUC over HTTP: {roc_auc_score(outcomes, served[:, 1]):.3f}")
print(f"the same as in this process: {np.allclose(served, classifier.predict_proba(queries))}")
