"""A baseline model server: ONNX Runtime behind FastAPI, with tensord's request and reply."""

import numpy as np
import onnxruntime
from fastapi import FastAPI
from pydantic import BaseModel

from bench.model_files import model_file

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # there is a process for each CPU
model = onnxruntime.InferenceSession(model_file("small-network"), options)
app = FastAPI()


class Call(BaseModel):
    inputs: dict[str, list[list[float]]]


# The call is too short to be worth a thread, so the handler runs on the event loop.
@app.post("/v1/sessions/{session}/programs/{name}")
async def infer(session: str, name: str, call: Call) -> dict[str, object]:
    (y,) = model.run(None, {"x": np.array(call.inputs["x"], np.float32)})
    return {"results": {"y": {"dtype": str(y.dtype), "shape": list(y.shape), "data": y.tolist()}}}
