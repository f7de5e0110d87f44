"""Classifies a photograph in one request, and compares the result and the time with PyTorch's.

With tensord running, and its client, timm and Pillow installed:
    python -m examples.classify_photo [--url URL] [--device cuda] PHOTO
"""

import argparse
import statistics
import subprocess
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

import tensord
from examples.resnet import DEVIATION, MEAN, REPOSITORY, ResNet18

Array = NDArray[Any]

SIDE = 224
TOLERANCE = 1e-4


def milliseconds(action: Callable[[], Array]) -> float:
    time.sleep(0.5)  # the other side's threads may still be spinning
    return statistics.median(timeit.repeat(action, number=1, repeat=101)) * 1000


def in_pytorch(weights: Path, pixels: Array) -> Callable[[], Array]:
    """Channels last is PyTorch's faster layout."""
    model = timm.create_model("resnet18", checkpoint_path=str(weights)).eval()
    model = model.to(memory_format=torch.channels_last)
    mean, deviation = torch.tensor(MEAN), torch.tensor(DEVIATION)

    def logits() -> Array:
        with torch.inference_mode():
            x = (torch.from_numpy(pixels) / 255 - mean) / deviation
            return np.asarray(model(x.permute(0, 3, 1, 2)))

    return logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("photo", type=Path)
    options = parser.parse_args()

    fetch = [str(Path(__file__).with_name("fetch-model")), REPOSITORY, "model.safetensors"]
    weights = Path(subprocess.check_output(fetch, text=True).strip()) / "model.safetensors"
    with Image.open(options.photo) as photo:
        pixels = np.array(ImageOps.fit(photo.convert("RGB"), (SIDE, SIDE)))[None]

    client = tensord.Client(options.url)
    session = client.session(durable=False, ttl_seconds=600, device=options.device)
    session.import_file(weights)
    forward = ResNet18(session).logits(session.literal(pixels))  # each call sends the pixels
    logits, our_time = forward.numpy(), milliseconds(forward.numpy)
    best = forward[0].softmax(0).topk(3).numpy()
    client.delete_session(session.name)

    for chance, number in zip(*best, strict=True):
        print(f"{chance:6.1%}  {timm.data.ImageNetInfo().index_to_description(number)}")
    reference = in_pytorch(weights, pixels)
    difference = np.abs(logits - reference()).max()
    print(f"\ntensord, over HTTP: {our_time:.1f} ms; PyTorch: {milliseconds(reference):.1f} ms")
    print(f"largest difference from PyTorch's logits: {difference:.1e}")
    if not difference <= TOLERANCE:
        raise SystemExit(f"that is over {TOLERANCE}")


if __name__ == "__main__":
    main()
