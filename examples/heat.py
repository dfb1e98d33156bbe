"""Spreads heat over a plate with a kernel of our own: python examples/heat.py [device ...]"""

import sys

import numpy as np

import treadle as td


def step_on_cpu(old: td.Tensor, new: td.Tensor, rate: float, width: int, height: int) -> None:
    middle = old[1:-1, 1:-1]
    around = old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]
    new[1:-1, 1:-1] = middle + rate * (around - 4 * middle)


step = td.Kernel(
    "step",
    params="const float* old, float* new, float rate, uint width, uint height",
    body="""
        uint x = global_id(0), y = global_id(1);
        if (x == 0u || y == 0u || x + 1u >= width || y + 1u >= height) return;
        uint i = y * width + x;
        float around = old[i - width] + old[i + width] + old[i - 1u] + old[i + 1u];
        new[i] = old[i] + rate * (around - 4.0 * old[i]);
    """,
    cpu=step_on_cpu,
)


def main() -> None:
    height, width, steps, rate = 60, 100, 50, 0.2
    start = np.zeros((height, width), np.float32)
    start[20:40, 45:55] = 100

    expected = start.astype(np.float64)
    for _ in range(steps):
        around = sum(np.roll(expected, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        expected[1:-1, 1:-1] += rate * (around - 4 * expected)[1:-1, 1:-1]

    for device in sys.argv[1:] or [str(device) for device in td.devices()]:
        old, new = td.tensor(start, device=device), td.tensor(start, device=device)
        for _ in range(steps):
            step(old, new, rate, width, height, size=(width, height))
            old, new = new, old
        np.testing.assert_allclose(old.numpy(), expected, atol=1e-3)
        print(f"{device}: the middle is at {old[30, 50].item():.2f}, which matches NumPy")


if __name__ == "__main__":
    main()
