"""Checks that PyTorch predicts what Treadle does, from the file that examples/digits.py saved."""

import argparse
import sys
from collections import OrderedDict

import torch
from safetensors.torch import load_file
from torch import nn

import treadle as td
from examples import digits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", help="the .safetensors file")
    path = parser.parse_args().weights
    layers = OrderedDict(
        conv1=nn.Conv2d(1, 16, 3, padding=1),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(16, 32, 3, padding=1),
        relu2=nn.ReLU(),
        pool=nn.MaxPool2d(2),
        flatten=nn.Flatten(),
        fc=nn.Linear(512, 10),
    )
    model = nn.Sequential(layers).requires_grad_(False)
    model.load_state_dict(load_file(path))

    images = digits.load_split(td.device("cpu"))[1].images
    theirs = model(torch.from_dlpack(images))
    ours = torch.from_dlpack(digits.classify(td.load_all(path, "cpu"), images))
    same = int((theirs.argmax(1) == ours.argmax(1)).sum())
    distance = float((theirs - ours).abs().max())
    print(f"{same} of {len(images)} predictions agree, and the logits are within {distance:.1e}")
    sys.exit(0 if same == len(images) and distance < 1e-3 else 1)


if __name__ == "__main__":
    main()
