"""A 2-D convolution layer in each library's own layouts, alone or with the gradients of its input and its weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from libraries import Array, Function, Peer
from way import Way, noise

Axes = tuple[int, int, int, int]

# Orders of the axes of MLX's images (NHWC) and weights (OHWI).
AS_MLX: Axes = (0, 1, 2, 3)
CHANNELS_FIRST: Axes = (0, 3, 1, 2)
OUTPUTS_LAST: Axes = (1, 2, 3, 0)


@dataclass(frozen=True)
class Layer:
    outputs: int
    kernel: int
    stride: int
    groups: int

    @property
    def padding(self) -> int:
        return self.kernel // 2

    def operands(self, shape: tuple[int, ...]) -> list[Array]:
        """The images, the weights and the output's cotangent."""
        batch, *extents, channels = shape
        weights = (self.outputs, self.kernel, self.kernel, channels // self.groups)
        output_extents = [(extent + 2 * self.padding - self.kernel) // self.stride + 1 for extent in extents]
        return [noise(0, shape), noise(1, weights), noise(2, (batch, *output_extents, self.outputs))]


@dataclass(frozen=True)
class Convolution:
    forward: Function  # From the images and the weights to a list of the output.
    with_gradients: Function  # From all three operands to the output and the two gradients.
    array: Function
    force: Callable[[Array], object]
    image_axes: Axes = AS_MLX
    weight_axes: Axes = AS_MLX

    def way(self, operands: list[Array], gradients: bool) -> Way:
        def to_numpy(results: list[Array]) -> list[Array]:
            orders = (self.image_axes, self.image_axes, self.weight_axes)
            return [np.asarray(array).transpose(np.argsort(axes)) for array, axes in zip(results, orders, strict=False)]

        orders = (self.image_axes, self.weight_axes, self.image_axes)
        inputs = [self.array(values.transpose(axes).copy()) for values, axes in zip(operands, orders, strict=True)]
        if gradients:
            return Way(self.with_gradients, [inputs], self.force, to_numpy)
        return Way(self.forward, [inputs[:2]], self.force, to_numpy)


def mlx_convolutions(layer: Layer) -> dict[str, Convolution]:
    import mlx.core as mx

    def forward(images: Array, weights: Array) -> list[Array]:
        return [mx.conv2d(images, weights, layer.stride, layer.padding, groups=layer.groups)]

    def with_gradients(images: Array, weights: Array, cotangent: Array) -> list[Array]:
        outputs, gradients = mx.vjp(forward, [images, weights], [cotangent])
        return [*outputs, *gradients]

    return {"eager": Convolution(forward, with_gradients, mx.array, mx.eval)}


def jax_convolutions(layer: Layer) -> dict[str, Convolution]:
    import jax

    def forward(images: Array, weights: Array) -> list[Array]:
        strides, padding = (layer.stride,) * 2, [(layer.padding,) * 2] * 2
        options = {"dimension_numbers": ("NHWC", "HWIO", "NHWC"), "feature_group_count": layer.groups}
        return [jax.lax.conv_general_dilated(images, weights, strides, padding, **options)]

    def with_gradients(images: Array, weights: Array, cotangent: Array) -> list[Array]:
        outputs, pull_back = jax.vjp(forward, images, weights)
        return [*outputs, *pull_back([cotangent])]

    functions = jax.jit(forward), jax.jit(with_gradients)
    return {"compiled": Convolution(*functions, jax.numpy.array, jax.block_until_ready, weight_axes=OUTPUTS_LAST)}


def torch_convolutions(layer: Layer) -> dict[str, Convolution]:
    import torch

    def forward(images: Array, weights: Array) -> list[Array]:
        return [torch.conv2d(images, weights, None, layer.stride, layer.padding, groups=layer.groups)]

    def with_gradients(images: Array, weights: Array, cotangent: Array) -> list[Array]:
        with torch.enable_grad():
            [output] = forward(images.requires_grad_(), weights.requires_grad_())
        return [output.detach(), *torch.autograd.grad(output, (images, weights), cotangent)]

    def channels_last(values: Array) -> Array:
        return torch.tensor(values).contiguous(memory_format=torch.channels_last)

    plain = Convolution(forward, with_gradients, torch.tensor, id, CHANNELS_FIRST, CHANNELS_FIRST)
    return {"channels-first": plain, "channels-last": replace(plain, array=channels_last)}


def convolution_ways(peer: Peer, settings: str, shape: tuple[int, ...], gradients: bool) -> dict[str, Way]:
    """`settings` are the fields of a Layer, with commas between them."""
    layer = Layer(*map(int, settings.split(",")))
    convolutions = {"mlx": mlx_convolutions, "jax": jax_convolutions, "torch": torch_convolutions}[peer.name](layer)
    return {name: convolution.way(layer.operands(shape), gradients) for name, convolution in convolutions.items()}
