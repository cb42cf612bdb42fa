"""Times one row in every library, and checks braze's results."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from breadth.row import FROM_C, Draw, Row
from workers import Worker, WorkerError

HOPELESS = 3  # A way that takes so many times as long as another on its side is timed only once.


@dataclass
class Outcome:
    row: Row
    description: str = ""
    seconds: dict[str, float] = field(default_factory=dict)  # By library, in its best way. braze is first.
    absent: dict[str, str] = field(default_factory=dict)  # Why a peer sat the row out.
    fault: str = ""

    @property
    def ratio(self) -> float:
        ours, *theirs = self.seconds.values()
        return min(theirs) / ours


def prepare(outcome: Outcome, seed: int, braze: Worker, peers: list[Worker]) -> dict[Worker, list[str]]:
    """The ways of braze, and of each peer that has the row."""
    row = outcome.row
    request = f"prepare {row.name} {seed}"
    if row.from_c:
        rows, columns = Draw(row, seed).dimensions(["r", "c"])
        ways = {braze: braze.ask(f"prepare steady {row.name.removeprefix(FROM_C)} {rows} {columns}")}
        outcome.description = f"float32 {rows}x{columns}"
    else:
        ways = {braze: braze.ask(request)}
        if ways[braze][0] == "cannot":
            outcome.fault = " ".join(ways[braze][1:])
            return {}
        outcome.description = " ".join(braze.ask("describe"))
    for peer in peers:
        answer = peer.ask(request)
        if answer[0] == "cannot":
            outcome.absent[peer.name] = " ".join(answer[1:])
        else:
            ways[peer] = answer
    return ways


def time_in_turns(ways: dict[Worker, list[str]], braze: Worker, rounds: int) -> dict[str, float]:
    samples: dict[tuple[Worker, str], list[float]] = defaultdict(list)
    entrants = [(worker, way) for worker in ways for way in ways[worker]]
    for _ in range(rounds):
        for worker, way in entrants:
            samples[worker, way].append(float(worker.ask(f"time {way}")[0]))
        best = {
            worker is braze: min(samples[worker, way])
            for worker, way in sorted(entrants, key=lambda entrant: min(samples[entrant]), reverse=True)
        }
        entrants = [entrant for entrant in entrants if min(samples[entrant]) < HOPELESS * best[entrant[0] is braze]]
    return {worker.name: min(statistics.median(samples[worker, way]) for way in ways[worker]) for worker in ways}


def check(ways: dict[Worker, list[str]], braze: Worker) -> str:
    """Each of braze's ways must agree with one peer. The peers need not agree, as some round far more than others."""
    peers = [worker for worker in ways if worker is not braze]
    for ours in ways[braze] if peers else []:
        braze.ask(f"save {ours} result")
        differences = []
        for peer in peers:
            difference = float(peer.ask(f"compare {ways[peer][0]} result")[0])
            if difference <= 1:
                break
            differences.append(f"{peer.name} by {difference:.3g}")
        else:
            return f"the {ours} result differs, in tolerances, from {' and '.join(differences)}"
    return ""


def measure(row: Row, seed: int, braze: Worker, peers: list[Worker], rounds: int) -> Outcome:
    outcome = Outcome(row)
    try:
        if ways := prepare(outcome, seed, braze, peers):
            outcome.seconds = time_in_turns(ways, braze, rounds)
            outcome.fault = check(ways, braze)
    except WorkerError as error:
        outcome.fault = str(error)
    return outcome
