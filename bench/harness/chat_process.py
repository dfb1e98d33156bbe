"""Times the `Llama` of examples/chat.py. Each file and device has a process, whose peak counts."""

import importlib
import multiprocessing
import random
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import treadle as td
from bench.harness.resident import forget_peak, status_bytes
from bench.harness.results import CACHE_BYTES, FILE_BYTES, PEAK_BYTES, TREADLE, Result
from bench.harness.timing import Side, alternate, summarise
from bench.workloads.language import PROMPT_TOKENS, LanguageRow

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CONTEXT = 2048  # the example's, unless a row needs more
BANDWIDTH_BYTES = 1 << 30


@dataclass(frozen=True)
class Job:
    path: Path
    device: str
    rows: list[LanguageRow]
    threads: int
    dtype: str | None = None
    temperature: float = 0


class Chat:
    def __init__(self, job: Job) -> None:
        sys.path.insert(0, str(EXAMPLES))
        chat, files = map(importlib.import_module, ("chat", "llama_files"))
        self.job, self.device, self.rng = job, td.device(job.device), random.Random(0)
        td.set_num_threads(job.threads)
        self.resident_before = forget_peak()
        model = files.gguf_checkpoint(*td.load_gguf(job.path, self.device))
        dtype = getattr(td, job.dtype) if job.dtype else files.usual_dtype(model)
        context = max(CONTEXT, *(row.position + row.tokens for row in job.rows))
        self.llama = chat.Llama(model, dtype, context, chat.Sampler(job.temperature))
        self.cache_bytes = job.rows[0].model.shape.cache_values(context) * td.finfo(dtype).bits // 8
        self.history = self.new_tokens(max(row.position for row in job.rows))
        self.checks: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for row in job.rows:
            # That is enough to trace and compile what the row runs.
            self.time_once(row, min(row.position, PROMPT_TOKENS), 1 if row.is_prompt else 3)

    def new_tokens(self, count: int) -> list[int]:
        return self.rng.choices(range(self.job.rows[0].model.shape.vocabulary), k=count)

    def check(self, work: str, prompt: list[int], token: int) -> None:
        """The cache holds the prompt, so its last token is read alone, by other kernels."""
        self.checks[work].append((token, next(self.llama.generate(prompt))))

    def time_once(self, row: LanguageRow, position: int, steps: int) -> float:
        llama, prompt = self.llama, []
        if position:
            fresh = min(position, PROMPT_TOKENS)
            prompt = self.history[: position - fresh] + self.new_tokens(fresh)
            self.check("a prompt", prompt, next(llama.generate(prompt)))
        else:
            llama.cached_tokens.clear()
        prompt += self.new_tokens(row.tokens if row.is_prompt else 1)
        td.synchronize(self.device)
        start = time.perf_counter()
        reply = list(islice(llama.generate(prompt), steps))
        seconds = time.perf_counter() - start
        self.check("the timed work", prompt + reply[:-1], reply[-1])
        return seconds / row.tokens

    def failure(self) -> str:
        """Rounding may tip a near tie, but only a wrong kernel does so half of the time."""
        for work, pairs in self.checks.items():
            same = sum(first == second for first, second in pairs)
            if self.job.temperature == 0 and 2 * same < len(pairs):
                return f"after {work}, {same} of {len(pairs)} tokens were the same when read alone"
            if not any(map(max, pairs)):
                return f"after {work}, every token is 0, as from NaN"
        return ""

    def measure(self, row: LanguageRow, repetitions: int) -> Result:
        result = Result(*row.key, "language", self.job.device, self.job.device, limit="copy")
        steps = 1 if row.is_prompt else row.tokens
        result.work = row.model.bytes_read(row.position + row.tokens // 2) * steps / row.tokens
        self.checks.clear()
        before = td.stats(self.device)
        samples = [self.time_once(row, row.position, steps) for _ in range(repetitions)]
        after = td.stats(self.device)
        result.timings[TREADLE], result.failure = summarise(samples), self.failure()
        if (after.traces, after.eager_calls) != (before.traces, before.eager_calls):
            result.failure = "a timed step was not replayed"
        if not row.is_prompt:
            result.launches = self.launches_of_a_step()
        growth = status_bytes("VmHWM") - self.resident_before
        result.figures = {
            PEAK_BYTES: growth if self.device.kind == "cpu" else after.peak_bytes,
            FILE_BYTES: self.job.path.stat().st_size,
            CACHE_BYTES: self.cache_bytes,
        }
        return result

    def launches_of_a_step(self) -> int:
        tokens = self.llama.generate(self.new_tokens(1))
        counts = [td.stats(self.device).launches for _ in islice(tokens, 2)]
        return counts[1] - counts[0]


def bandwidth(name: str, threads: int) -> float:
    """Bytes in a second, by the faster of a copy and a sum."""
    td.set_num_threads(threads)
    device = td.device(name)
    count = min(BANDWIDTH_BYTES, device.limits.max_allocation_bytes) // 4
    x, wait = td.rand((2, count // 2), device=device), partial(td.synchronize, device)
    calls = partial(x[0].assign, x[1]), partial(td.sum, x)
    timings = alternate([Side(TREADLE, call, wait, False) for call in calls], budget=0.1)
    return 4 * count / min(timings).seconds


loaded: dict[Path, Chat] = {}


def load(job: Job) -> None:
    loaded[job.path] = Chat(job)


def measure(job: Job, repetitions: int) -> list[Result]:
    return [loaded[job.path].measure(row, repetitions) for row in job.rows]


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
