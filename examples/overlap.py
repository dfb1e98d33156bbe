"""Uploads each batch on one stream while another computes on the one before, and prints a trace."""

import argparse
import time

import numpy as np
from numpy.typing import NDArray

import treadle as td

Span = tuple[td.Event, td.Event]
SIDE = 4096
BATCHES = 8


def run(
    copier: td.Stream, worker: td.Stream, host: NDArray[np.float32], weight: td.Tensor
) -> tuple[list[Span], list[Span]]:
    """Queues every batch, and gives the events round each upload and each product."""
    uploads, products = [], []
    for _ in range(BATCHES):
        with copier:
            start = td.Event(copier)
            batch = td.tensor(host, device=weight.device)
            uploads.append((start, td.Event(copier)))
        with worker:
            # The product would wait by itself. This only keeps that wait out of its time.
            worker.wait(uploads[-1][1])
            start = td.Event(worker)
            result = batch @ weight
            products.append((start, td.Event(worker)))
    if result[0, 0].item() != SIDE:
        raise SystemExit("The product is wrong")
    return uploads, products


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="auto")
    device = td.device(parser.parse_args().device)
    host = np.ones((SIDE, SIDE), np.float32)
    weight = td.ones((SIDE, SIDE), device=device)
    copier, worker = td.Stream(device), td.Stream(device)
    print(f"{BATCHES} batches of {SIDE * SIDE * 4 >> 20} MiB on {device} ({device.name})")

    for name, uploader in [("One stream", worker), ("Two streams", copier)]:
        run(uploader, worker, host, weight)  # compiles the kernels, and fills the pool
        start = time.perf_counter()
        uploads, products = run(uploader, worker, host, weight)
        print(f"{name}: {(time.perf_counter() - start) * 1e3:.1f} ms")

    def in_milliseconds(spans: list[Span]) -> list[list[float]]:
        return [[event.seconds_since(uploads[0][0]) * 1e3 for event in span] for span in spans]

    computing = in_milliseconds(products)
    print("Batch      Upload, ms     Product, ms   Upload during a product")
    for batch, (begin, end) in enumerate(in_milliseconds(uploads)):
        shared = sum(max(0, min(end, last) - max(begin, first)) for first, last in computing)
        product = "{:7.2f} {:7.2f}".format(*computing[batch])
        print(f"{batch:5} {begin:7.2f} {end:7.2f} {product}   {shared / (end - begin):.0%}")


if __name__ == "__main__":
    main()
