"""Networks with seeded weights, written once for Treadle and PyTorch."""

import math
from typing import Any

from bench.row import Input, Row, both, shape_text

# The input channels, output channels and stride of each of ResNet-18's blocks.
BLOCKS = [
    (64, 64, 1),
    (64, 64, 1),
    (64, 128, 2),
    (128, 128, 1),
    (128, 256, 2),
    (256, 256, 1),
    (256, 512, 2),
    (512, 512, 1),
]
CLASSES = 1000


def layer_weights(inputs: int, outputs: int, kernel: int) -> list[Input]:
    """A convolution's weight, then its batch norm's mean, variance, weight and bias."""
    weight = Input((outputs, inputs, kernel, kernel), scale=1 / math.sqrt(inputs * kernel**2))
    shift, scale = Input((outputs,), scale=0.1), Input((outputs,), positive=True)
    return [weight, shift, scale, scale, shift]


def resnet18_weights() -> list[Input]:
    """In the order that `resnet18` uses them."""
    weights = layer_weights(3, 64, 7)
    for inputs, outputs, stride in BLOCKS:
        weights += layer_weights(inputs, outputs, 3) + layer_weights(outputs, outputs, 3)
        if stride != 1:
            weights += layer_weights(inputs, outputs, 1)
    features = BLOCKS[-1][1]
    return [*weights, Input((CLASSES, features), scale=features**-0.5), Input((CLASSES,))]


def resnet18(f: Any, x: Any, *weights: Any) -> Any:
    take = iter(weights).__next__

    def layer(x: Any, stride: int, padding: int) -> Any:
        x = f.conv2d(x, take(), None, stride, padding)
        return f.batch_norm(x, take(), take(), take(), take())

    x = f.max_pool2d(f.relu(layer(x, 2, 3)), 3, 2, 1)
    for _, _, stride in BLOCKS:
        y = layer(f.relu(layer(x, stride, 1)), 1, 1)
        x = f.relu(y + (x if stride == 1 else layer(x, stride, 0)))
    return f.linear(f.adaptive_avg_pool2d(x, 1).reshape(x.shape[0], -1), take(), take())


def resnet18_row(batch: int) -> Row:
    shape = (batch, 3, 224, 224)
    inputs = (Input(shape), *resnet18_weights())
    return Row(
        "ResNet-18, eager", shape_text(*shape), inputs, both(resnet18), group="models", reads=0
    )
