"""The servers that `benchmarks.serving` measures ours against, each written to be as fast as its libraries allow.

Their endpoints are coroutines, so no thread is involved; bodies skip Pydantic; and they check no key and count nothing.
Run as `python -m benchmarks.serving_peers PEER FOLDER PORT`.
"""

import sys
from pathlib import Path

import joblib
import numpy as np
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response


def scikit_learn(folder):
    import sklearn

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    model = joblib.load(folder / "svc.joblib")
    return lambda rows: {"predictions": model.predict(np.array(rows))}


def intelex(folder):
    model = joblib.load(folder / "intelex.joblib")
    return lambda rows: {"predictions": model.predict(np.array(rows, np.float32))}


def onnx_runtime(folder):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "svc.onnx", options)
    label = [session.get_outputs()[0].name]
    return lambda rows: {"predictions": session.run(label, {"X": np.array(rows, np.float32)})[0]}


def pipeline(folder):
    import pandas as pd

    model = joblib.load(folder / "pipeline.joblib")

    def answer(rows):
        probabilities = model.predict_proba(pd.DataFrame(rows))
        return {"predictions": model.classes_[probabilities.argmax(axis=1)].tolist(), "probabilities": probabilities}

    return answer


def serve(peer, folder, port):
    answer = {each.__name__: each for each in (scikit_learn, intelex, onnx_runtime, pipeline)}[peer](Path(folder))
    app = FastAPI()

    @app.post("/predict")
    async def predict(request: Request) -> Response:
        reply = answer(orjson.loads(await request.body())["rows"])
        return Response(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")

    uvicorn.run(app, port=int(port), access_log=False, proxy_headers=False, server_header=False, log_level="warning")


if __name__ == "__main__":
    serve(*sys.argv[1:])
