"""Timing rivals side by side, and printing tables."""

import time
from collections.abc import Callable, Sequence

Checksum = tuple[int, ...]

# Does some work, and returns a checksum of the result.
Formulation = Callable[[], Checksum]

# A rival is repeated until it has used this many seconds or rounds.
PATIENCE = 5.0
ROUNDS = 4

# Runs in a row are quicker, Polars' above all, because memory is still at hand.
RUNS_PER_TURN = 4


def once(work: Formulation) -> tuple[float, Checksum]:
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def race(*rivals: Formulation, rounds: int = ROUNDS) -> list[float]:
    """The best time of each. They take turns, so that all meet the same noise."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for rival, taken in zip(rivals, times, strict=True):
            for _ in range(RUNS_PER_TURN):
                if sum(taken) < PATIENCE:
                    taken.append(once(rival)[0])
    return [min(taken) for taken in times]


def check(answer: Checksum, expected: Checksum) -> None:
    if answer != expected:
        raise SystemExit(f"the answers differ: {answer} and {expected}")


def fastest(formulations: Sequence[Formulation], expected: Checksum) -> Formulation:
    """The quickest of a peer's formulations, all of which must be right."""
    times = []
    for formulation in formulations:
        taken, answer = once(formulation)
        check(answer, expected)
        times.append(taken)
    close = [f for f, t in zip(formulations, times, strict=True) if t < 1.5 * min(times)]
    if len(close) == 1:
        return close[0]
    times = race(*close, rounds=1)
    return close[times.index(min(times))]


class Table:
    """Rows of Markdown. Floats are seconds."""

    def __init__(self, title: str, *header: str) -> None:
        self.title = title
        self.rows = [list(header)]

    def add(self, *cells: str | float) -> None:
        self.rows.append([c if isinstance(c, str) else f"{c:.3g}" for c in cells])

    def print(self) -> None:
        if len(self.rows) == 1:
            return
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        print(f"\n{self.title}\n")
        for row in [self.rows[0], ["-" * w for w in widths], *self.rows[1:]]:
            cells = (c.ljust(w) for c, w in zip(row, widths, strict=True))
            print("|", " | ".join(cells), "|", flush=True)


def ratio(a: float, b: float) -> str:
    return f"{a / b:.2f}x" if a < 10 * b else f"{a / b:.0f}x"
