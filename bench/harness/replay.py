"""Checks that a compiled row is timed as a replay, and not as eager calls or new traces."""

import treadle as td


class ReplayCheck:
    """Made before a row's first call. The counts are of the whole process, on every device."""

    def __init__(self) -> None:
        counts = td.stats("cpu")
        self.eager_calls, self.traces = counts.eager_calls, counts.traces

    def expect_no_more_traces(self) -> None:
        self.traces = td.stats("cpu").traces

    def failure(self) -> str:
        counts = td.stats("cpu")
        eager_calls, traces = counts.eager_calls - self.eager_calls, counts.traces - self.traces
        if eager_calls or traces:
            return f"not replayed: {eager_calls} eager calls, and {traces} traces while timed"
        return ""
