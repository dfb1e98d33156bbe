"""The same random data for every library, made once and kept while a later row needs it."""

import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import torch

import treadle as td
from bench.workloads.row import Input, Row

# Equal inputs of one row get different draws, told apart by their count so far.
Key = tuple[Input, int]


def keys(row: Row) -> list[Key]:
    seen: Counter[Input] = Counter()
    result = []
    for spec in row.inputs:
        result.append((spec, seen[spec]))
        seen[spec] += 1
    return result


class Data:
    def __init__(self, peer: str, seed: int) -> None:
        self.peer = peer
        self.seed = seed
        self.drawn: dict[Key, Any] = {}
        self.copies: dict[tuple[Key, td.Device], td.Tensor] = {}

    def wait_for_peer(self) -> None:
        if self.peer != "cpu":
            torch.cuda.synchronize(self.peer)

    def for_peer(self, row: Row) -> list[Any]:
        return [key[0].laid_out(self.draw(key)) for key in keys(row)]

    def for_treadle(self, row: Row, device: td.Device) -> list[td.Tensor]:
        for key in keys(row):
            if (key, device) not in self.copies:
                source = self.draw(key)
                if str(device) != self.peer:
                    source = self.staging(source).copy_(source)
                self.wait_for_peer()
                self.copies[key, device] = key[0].laid_out(td.tensor(source, device=device))
                td.synchronize(device)
        return [self.copies[key, device] for key in keys(row)]

    def to_peer(self, x: td.Tensor) -> Any:
        shared = x if str(x.device) == self.peer else x.to("cpu")
        return torch.from_dlpack(shared).to(self.peer)

    def staging(self, x: Any) -> Any:
        """PyTorch reuses pinned memory, so a copy through it meets no page faults."""
        return torch.empty(x.shape, dtype=x.dtype, pin_memory=x.is_cuda)

    def keep_only(self, rows: Iterable[Row]) -> None:
        needed = {key for row in rows for key in keys(row)}
        self.drawn = {key: x for key, x in self.drawn.items() if key in needed}
        self.copies = {place: x for place, x in self.copies.items() if place[0] in needed}

    def draw(self, key: Key) -> Any:
        """In the order that it is stored."""
        if key not in self.drawn:
            spec = key[0]
            generator = torch.Generator(self.peer)
            generator.manual_seed(zlib.crc32(repr((self.seed, key)).encode()))
            x = torch.empty(spec.stored_shape, device=self.peer)
            if spec.below:
                x.random_(spec.below, generator=generator)
            elif spec.positive:
                x.uniform_(0.5, 1.5, generator=generator)
            else:
                x.normal_(0, spec.scale, generator=generator)
            if spec.has_nan_column:
                x[:, x.shape[1] // 2] = torch.nan
            self.drawn[key] = x.to(getattr(torch, spec.dtype))
        return self.drawn[key]
