"""Compares the logits that `classify --save` wrote with timm's, on the same input and weights."""

import argparse
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps  # type: ignore[import-not-found, unused-ignore]
from safetensors.torch import load_file

from bench.harness.checking import TOLERANCE, report

# In levels out of 255. Two JPEG decoders may differ by a few levels, and so may rounding.
PIXEL_TOLERANCE = 4


def check_input(ours: torch.Tensor, model: torch.nn.Module, path: Path) -> bool:
    upright = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    config = timm.data.resolve_model_data_config(model)
    theirs = timm.data.create_transform(**config)(image)
    levels = (ours - theirs).abs() * torch.tensor(config["std"]).reshape(3, 1, 1) * 255
    return report("input, in levels of 255", levels.max().item(), PIXEL_TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.check_resnet", description=__doc__)
    parser.add_argument("results", type=Path, help="the .npz file from classify --save")
    parser.add_argument("--weights", type=Path, required=True, help="the same model.safetensors")
    parser.add_argument("--model", default="resnet18", choices=["resnet18", "resnet50"])
    parser.add_argument("--image", type=Path, help="the photo, to check the preprocessing too")
    arguments = parser.parse_args()

    results = {name: torch.from_numpy(array) for name, array in np.load(arguments.results).items()}
    x = results.pop("input")
    if not results:
        parser.error(f"{arguments.results} holds no device's logits")

    model = timm.create_model(f"{arguments.model}.a1_in1k", pretrained=False).eval()
    model.load_state_dict(load_file(arguments.weights))
    with torch.no_grad():
        expected = model(x)

    passed = [
        report(name, (logits - expected).abs().max().item(), TOLERANCE)
        for name, logits in results.items()
    ]
    if arguments.image:
        passed.append(check_input(x, model, arguments.image))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
