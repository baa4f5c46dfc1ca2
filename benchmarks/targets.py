"""What a row of the table has to show."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.measuring import Result


@dataclass(frozen=True)
class Target:
    text: str
    is_met: Callable[..., bool | None]  # given our result, and the peer's if the row has one


def faster(times: float) -> Target:
    return Target(f"{times:g}x", lambda ours, peer: peer.median >= times * ours.median)


def costs_at_most(times: float) -> Target:
    return Target(f"at most {times:g}x the time", lambda ours, peer: ours.median <= times * peer.median)


def within(seconds: float) -> Target:
    return Target(f"{seconds:g} s", lambda ours: ours.median <= seconds)


def _grows_little(large: Result, small: Result) -> bool:
    return all(large.peak_mb[role] <= 1.2 * small.peak_mb[role] for role in ("driver", "worker"))


NO_TARGET = Target("", lambda _: None)
LOWER_LOSS = Target("lower loss", lambda ours, peer: ours.quality["loss"] < peer.quality["loss"])
FLAT_MEMORY = Target("at most 1.2x Python's memory", _grows_little)
ONE_CORE = Target("1 core, within 10%", lambda ours: ours.quality["cores"] <= 1.1)
