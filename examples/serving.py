"""An origin behind MLflow's model server, asked over HTTP.

It needs `pip install mlflow-skinny psutil`.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

import numpy as np
import psutil
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from cefi import Device, Federation

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
import mlflow.sklearn

frame, labels = load_digits(return_X_y=True, as_frame=True)
private, shared, queries = np.split(np.random.default_rng(0).permutation(len(frame)), [1000, 1500])
devices = []
for classes in ([0, 1, 2, 3, 4], [5, 6, 7, 8, 9]):
    rows = private[labels.iloc[private].isin(classes)]
    data = frame.iloc[rows], labels.iloc[rows]
    devices.append(Device.from_sklearn(LogisticRegression(max_iter=1000).fit(*data), data=data))
classifier = Federation(devices).fit(frame.iloc[shared]).adapt(frame.iloc[shared]).classifier()

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
body = {"dataframe_split": frame.iloc[queries].to_dict("split", index=False)}
request = Request(f"http://127.0.0.1:{port}/invocations", json.dumps(body).encode())
request.add_header("Content-Type", "application/json")

with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/model"
    mlflow.sklearn.save_model(classifier, path, serialization_format="pickle", pip_requirements=[])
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

print(f"accuracy over HTTP: {(served == labels.iloc[queries]).mean():.3f}")
print(f"the same as in this process: {(served == classifier.predict(frame.iloc[queries])).all()}")
