"""Compiled functions beside other libraries, forks, signals and very many tensors."""

import numpy as np
import pytest
from comparing import Counts

import treadle as td


def test_weights_that_are_lent_may_be_written_by_the_borrower():
    w = td.ones((64, 64))
    project = td.compile(lambda x: td.linear(x, w)[0, 0])
    x = td.ones((16, 64))
    assert project(x).item() == 64
    np.from_dlpack(w)[...] *= 2
    assert project(x).item() == 128
    counts = Counts()
    project(x)
    assert (counts.launches, counts.traces) == (1, 0)
    loan = np.from_dlpack(w)
    for value in (3, 4):
        loan[...] = value
        assert project(x).item() == 64 * value


@pytest.mark.parametrize("wrap", [lambda f: f, td.compile], ids=["eager", "compiled"])
@pytest.mark.parametrize("borrows_inside", [True, False])
def test_backward_sees_a_buffer_as_it_was(wrap, borrows_inside):
    w, buffer = td.ones(1, requires_grad=True), np.zeros(1, np.float32)
    borrowed = td.from_dlpack(buffer)

    @wrap
    def step():
        w.zero_grad()
        loss = 0
        for buffer[0] in (1, 2, 3):
            loss += td.sum(w * (td.from_dlpack(buffer) if borrows_inside else borrowed))
        loss.backward()

    for _ in range(3):
        step()
        assert w.grad.item() == 6


def test_backward_sees_a_tensor_as_it_was_before_it_was_lent():
    w, x = td.ones(2, requires_grad=True), td.tensor([2.0, 3.0])
    grown = td.exp(w * x - x)
    for each in (x, grown):
        np.from_dlpack(each.detach())[...] = 100
    td.sum(grown).backward()
    assert w.grad.tolist() == [2, 3]


def test_an_array_that_the_function_makes_is_new_on_each_call():
    @td.compile
    def add(x):
        total = td.from_dlpack(np.zeros(1, np.float32))
        total += x
        return total

    assert [add(td.ones(1)).item() for _ in range(3)] == [1, 1, 1]


def test_a_long_chain_of_exchanges_is_freed(run_python):
    program = """
        import numpy as np, treadle as td
        x = td.ones(3)
        for _ in range(100_000):
            x = td.from_dlpack(np.from_dlpack(x))
        del x
        print(td.stats("cpu").bytes_in_use)
    """
    assert run_python(program) == "0\n"


def test_a_forked_child_calls_a_function_that_another_thread_was_running(run_python):
    program = """
        import os, signal, threading, warnings
        import treadle as td

        warnings.simplefilter("ignore", DeprecationWarning)
        parent, is_inside, may_end = os.getpid(), threading.Event(), threading.Event()

        def pause(out):
            if os.getpid() == parent:
                is_inside.set()
                may_end.wait()

        kernel = td.Kernel("pause", "float* out", "", cpu=pause)
        w = td.ones(2, requires_grad=True)

        @td.compile
        def step(x):
            td.sum(w * x).backward()
            kernel(x, size=1)
            return x + 1

        thread = threading.Thread(target=step, args=[td.ones(2)])
        thread.start()
        is_inside.wait()
        if os.fork() == 0:
            signal.alarm(20)
            w.zero_grad()
            print(step(td.full(2, 3.0)).tolist(), w.grad.tolist(), flush=True)
            os._exit(0)
        print(os.wait()[1])
        may_end.set()
    """
    assert run_python(program) == "[4.0, 4.0] [3.0, 3.0]\n0\n"


@pytest.mark.parametrize("work", ["compiled(x)", "chain(x)", "loss.backward()"])
def test_ctrl_c_stops_a_long_call_at_a_kernel(run_python, work):
    program = f"""
        import signal
        import treadle as td

        x, w = td.ones((256, 256)), td.zeros((256, 256), requires_grad=True)

        def chain(x, w=w.detach()):
            for _ in range(600):
                x = x @ w
            return x

        compiled, loss = td.compile(chain), td.sum(chain(x, w))
        compiled.plan(x)
        start = td.stats("cpu").launches

        def on_alarm(*_):
            if td.stats("cpu").launches > start + 10:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        try:
            {work}
        except KeyboardInterrupt:
            print(td.stats("cpu").launches - start < 300, td.sum(compiled(x)).item())
    """
    assert run_python(program) == "True 0.0\n"


def test_tracing_and_replay_grow_with_the_number_of_tensors(run_python):
    """A cost that grew with the square would give 100."""
    program = """
        import time
        import treadle as td

        def seconds_for(work):
            start = time.thread_time()
            work()
            return time.thread_time() - start

        def trace_once(count):
            weights = [td.ones(4, requires_grad=True) for _ in range(count)]
            td.sum(td.stack(weights)).backward()
            return seconds_for(td.compile(td.AdamW(weights).step))

        def tracing(count):
            return min(trace_once(count) for _ in range(2))

        def bumping(count):
            tensors = [td.ones(4) for _ in range(count)]
            bump = td.compile(lambda *tensors: [each.assign(each + 1) for each in tensors])
            return lambda: bump(*tensors)

        def replay(count):
            # A small one would stay in the processor's cache, so several take turns.
            calls = [bumping(count) for _ in range(6000 // count)]
            return min(sum(map(seconds_for, calls)) for _ in range(5)) / len(calls)

        # A trace of 600 tensors would fit in the cache too.
        print(tracing(20_000) / tracing(2000), replay(6000) / replay(600))
    """
    # By default glibc keeps a small trace's memory for the next, and gives a large one's back. Only
    # the large one would then pay for page faults, which can triple its time in a virtual machine.
    keeps_memory = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
    tracing, replay = map(float, run_python(program, **keeps_memory).split())
    assert tracing < 30
    assert replay < 30
