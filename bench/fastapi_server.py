"""A baseline server in FastAPI and NumPy, with one op on a stored vector."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
tensors = {"x": np.arange(256, dtype=np.float32)}


class Call(BaseModel):
    input: str


@app.post("/v1/sessions/{session}/ops/sum")
async def total(session: str, call: Call) -> dict[str, object]:
    result = tensors[call.input].sum()
    return {"dtype": str(result.dtype), "shape": list(result.shape), "data": result.item()}
