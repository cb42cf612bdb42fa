"""Training steps with Adam, in each library's fastest idiom. Each step starts from the state that the last one left."""

from functools import partial
from typing import Any

from formulas import compile_afresh
from libraries import Array, Function, Peer
from networks import NETWORKS, Network
from way import Way

RATE, FIRST_DECAY, SECOND_DECAY, ADAM_EPSILON = 1e-4, 0.9, 0.999, 1e-8

State = tuple[Array, list[Array], list[Array], list[Array]]  # The count of steps, the weights and their two moments.


def adam_step(peer: Peer, value_and_grad: Function, state: State, *batch: Array) -> tuple[Array, State]:
    count, weights, means, squares = state
    loss, gradients = value_and_grad(weights, *batch)
    count = count + 1
    means = [FIRST_DECAY * m + (1 - FIRST_DECAY) * g for m, g in zip(means, gradients, strict=True)]
    squares = [SECOND_DECAY * v + (1 - SECOND_DECAY) * g * g for v, g in zip(squares, gradients, strict=True)]
    rate, correction = RATE / (1 - FIRST_DECAY**count), peer.rsqrt(1 - SECOND_DECAY**count)
    weights = [
        w - rate * m / (peer.math.sqrt(v) * correction + ADAM_EPSILON)
        for w, m, v in zip(weights, means, squares, strict=True)
    ]
    return loss, (count, weights, means, squares)


class FunctionalTrainer:
    """For MLX and JAX, where the whole step is one function, and JAX is given its old state to write over."""

    def __init__(self, peer: Peer, network: Network, compiled: bool) -> None:
        self.peer, self.network = peer, network
        if peer.name == "jax":
            import jax

            self.update: Any = jax.jit(partial(adam_step, peer, jax.value_and_grad(network.loss)), donate_argnums=0)
        else:
            update = partial(adam_step, peer, peer.math.value_and_grad(network.loss))
            self.update = peer.compile(update) if compiled else update
        self.state: Any = None

    def start(self) -> None:
        weights = [self.peer.array(values) for values in self.network.weights]
        means, squares = ([self.peer.math.zeros_like(array) for array in weights] for _ in range(2))
        self.state = self.peer.math.zeros(()), weights, means, squares

    def step(self, *batch: Array) -> Array:
        loss, self.state = self.update(self.state, *batch)
        self.peer.force_all((loss, self.state))
        return loss

    def means(self) -> list[Array]:
        return list(self.state[2])


class TorchTrainer:
    """The loss and its backward pass are compiled, and the optimizer is PyTorch's fused one."""

    def __init__(self, peer: Peer, network: Network, compiled: bool) -> None:
        self.torch, self.network = peer.math, network
        self.loss = compile_afresh(peer, network.loss) if compiled else network.loss

    def start(self) -> None:
        self.weights = [self.torch.tensor(values, requires_grad=True) for values in self.network.weights]
        self.state = self.torch.optim.Adam(self.weights, RATE, (FIRST_DECAY, SECOND_DECAY), ADAM_EPSILON, fused=True)

    def step(self, *batch: Array) -> Array:
        self.state.zero_grad()
        with self.torch.enable_grad():
            loss = self.loss(self.weights, *batch)
            loss.backward()
        self.state.step()
        return loss.detach()

    def means(self) -> list[Array]:
        return [self.state.state[weight]["exp_avg"] for weight in self.weights]


Trainer = FunctionalTrainer | TorchTrainer


def make_trainer(peer: Peer, name: str, shape: tuple[int, ...], compiled: bool) -> tuple[Trainer, list[Array]]:
    """A trainer that has not started, and its batch."""
    network = NETWORKS[name](peer, shape)
    trainer = (TorchTrainer if peer.name == "torch" else FunctionalTrainer)(peer, network, compiled)
    return trainer, [peer.array(network.inputs), peer.labels(network.labels)]


def training_way(peer: Peer, trainer: Trainer, batch: list[Array]) -> Way:
    def from_the_start(_: Array) -> list[Array]:
        """The first gradients, and what two updates take off the loss.

        The weights are not compared, since Adam makes a whole step of a gradient that is only rounding.
        """
        trainer.start()
        first = peer.to_numpy(trainer.step(*batch))
        means = [peer.to_numpy(array).copy() for array in trainer.means()]
        trainer.step(*batch)
        return [*means, first, first - peer.to_numpy(trainer.step(*batch))]

    trainer.start()
    return Way(trainer.step, [batch], id, from_the_start)


def training_ways(peer: Peer, name: str, shape: tuple[int, ...]) -> dict[str, Way]:
    ways = ["compiled", "eager"] if peer.eager else ["compiled"]
    return {way: training_way(peer, *make_trainer(peer, name, shape, way == "compiled")) for way in ways}
