"""The libraries of libraries.py, set up for a device: `cuda`, or `cpu` for a rehearsal."""

from dataclasses import dataclass, replace
from functools import partial

from libraries import Array, Function, Peer, load_jax, load_mlx, load_torch
from rows import BRAZE_PYTHON


@dataclass(frozen=True, kw_only=True)
class GpuPeer(Peer):
    """With what the demo's model needs besides."""

    full: Function
    arange: Function
    stop_gradient: Function
    row_logsumexp: Function
    take_along_axis: Function

    def resident(self, values: Array) -> Array:
        """The result of a kernel, since braze uploads an array only when something uses it."""
        array = -self.array(-values)
        self.force(array)
        return array


def braze_on(device: str) -> GpuPeer:
    peer = load_mlx()
    mx = peer.math
    mx.set_default_device(mx.gpu if device == "cuda" else mx.cpu)
    peer = replace(peer, version=f"with the interface of MLX {peer.version}", embed=partial(mx.take, axis=0))
    return GpuPeer(
        **vars(peer),
        full=mx.full,
        arange=mx.arange,
        stop_gradient=mx.stop_gradient,
        row_logsumexp=lambda x: mx.logsumexp(x, axis=-1, keepdims=True),
        take_along_axis=mx.take_along_axis,
    )


def jax_on(device: str) -> GpuPeer:
    import jax

    jax.config.update("jax_platforms", device)  # Or it would make do with the CPU.
    jax.config.update("jax_default_matmul_precision", "highest")
    return GpuPeer(
        **vars(load_jax()),
        full=jax.numpy.full,
        arange=jax.numpy.arange,
        stop_gradient=jax.lax.stop_gradient,
        row_logsumexp=lambda x: jax.nn.logsumexp(x, axis=-1, keepdims=True),
        take_along_axis=jax.numpy.take_along_axis,
    )


def torch_on(device: str) -> GpuPeer:
    import torch

    torch.set_float32_matmul_precision("highest")
    peer = replace(load_torch(), array=partial(torch.tensor, device=device), to_numpy=lambda x: x.float().cpu().numpy())
    if device == "cuda":
        import triton

        def wait(_: Array) -> None:
            torch.cuda.synchronize()

        peer = replace(peer, version=f"{peer.version}, with Triton {triton.__version__}", force=wait, force_all=wait)
    return GpuPeer(
        **vars(peer),
        full=lambda shape, value: torch.full(shape, value, device=device),
        arange=lambda length: torch.arange(length, device=device),
        stop_gradient=lambda x: x.detach(),
        row_logsumexp=lambda x: torch.logsumexp(x, dim=-1, keepdim=True),
        take_along_axis=lambda x, places, axis: torch.gather(x, axis, places),
    )


GPU_LOADERS = {BRAZE_PYTHON: braze_on, "jax": jax_on, "torch": torch_on}
