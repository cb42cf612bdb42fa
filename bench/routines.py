"""Sorts and FFTs, each of which is one call of a library's own routine."""

from libraries import Function, Peer
from way import Way, noise

SORTS = ("sort", "argsort")
ROUTINES = (*SORTS, "fft", "rfft2")


def routine_ways(peer: Peer, name: str, shape: tuple[int, ...]) -> dict[str, Way]:
    function: Function = getattr(peer if name in SORTS else peer.math.fft, name)
    values = noise(0, shape)
    if name == "fft":
        values = values + 1j * noise(1, shape)
    way, function = ("eager", function) if peer.eager else ("compiled", peer.compile(function))
    return {way: Way(function, [[peer.array(values)]], peer.force, exact=name in SORTS)}
