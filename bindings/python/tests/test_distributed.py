"""Groups of processes. test_ops.py has the collectives in a group of one."""

import shutil
import subprocess
import sys

import pytest

PROGRAM = """
import braze as mx
world = mx.distributed.init(strict=True)
rank = world.rank()
x = mx.array([1, 10]) * (rank + 1)
assert (world.size(), world.split(rank).size(), world.split(0, 1 - rank).rank()) == (2, 1, 1 - rank)
assert mx.distributed.all_sum(x).tolist() == [3, 30]
assert mx.distributed.all_max(x, group=world).tolist() == [2, 20]
assert mx.distributed.all_min(x, group=world.split(rank)).tolist() == x.tolist()
assert mx.distributed.all_gather(x).tolist() == [1, 10, 2, 20]
assert mx.distributed.sum_scatter(x).tolist() == [[3], [30]][rank]
assert (mx.distributed.recv_like(x, 0) if rank else mx.distributed.send(x, 1)).tolist() == [1, 10]
print("checked")
"""


@pytest.mark.parametrize(
    "source",
    [
        "mx.distributed.init().rank(), mx.distributed.init().size(), mx.distributed.is_available('other')",
        "mx.distributed.init(strict=True)",
        "mx.distributed.init(backend='other')",
        "mx.distributed.init().split(0)",
        "mx.distributed.all_sum(mx.ones(2), group=mx.distributed.init())",
        "mx.distributed.all_sum(mx.ones(2), group=3)",
    ],
)
def test_a_lone_process_as_in_mlx(oracle, source):
    oracle.check(source)


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_two_processes():
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2"]
    done = subprocess.run([*launch, sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    assert done.stdout.count("checked") == 2, done.stderr
