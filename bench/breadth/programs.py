"""Small programs of the kinds that people write, each in the names that every library has."""

from dataclasses import replace
from typing import Any

from breadth.row import SINGLE, WIDE, Function, Row

Array = Any
Names = Any

PROGRAMS: list[Row] = []


def program(operands: str, extents: str = "", gradient: int = 0, **settings: Any) -> Function:
    """`gradient` is how many of the first operands are differentiated, in a second row."""

    def register(function: Function) -> Function:
        row = Row(f"program:{function.__name__}", operands, function, extents, WIDE, gradient)
        PROGRAMS.append(replace(row, **settings))
        return function

    return register


@program("h w", "h=200-1000 w=200-1000", gradient=1)
def heat_stencil(m: Names, u: Array) -> Array:
    for _ in range(2):
        u = 0.6 * u[1:-1, 1:-1] + 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


@program("k k k, k k k", "k=32-100")
def periodic_wave(m: Names, u: Array, before: Array) -> Array:
    return 1.4 * u - before + 0.1 * sum(m.roll(u, shift, axis) for shift in (1, -1) for axis in range(3))


@program("mask h w", "h=200-1000 w=200-1000", dtypes=SINGLE)
def game_of_life(m: Names, alive: Array) -> Array:
    cells = m.astype(alive, m.uint8)
    columns = cells + m.roll(cells, 1, 0) + m.roll(cells, -1, 0)
    around = columns + m.roll(columns, 1, 1) + m.roll(columns, -1, 1) - cells
    return (around == 3) | (alive & (around == 2))


@program("k 3, positive k", "k=200-800", gradient=1)
def n_body(m: Names, positions: Array, masses: Array) -> Array:
    apart = positions[None] - positions[:, None]
    return (apart * (masses * ((apart * apart).sum(2) + 0.1) ** -1.5)[..., None]).sum(1)


@program("k 3", "k=200-800", gradient=1)
def lennard_jones(m: Names, positions: Array) -> Array:
    inverse = (m.square(positions[None] - positions[:, None]).sum(2) + 1) ** -3
    return m.triu(inverse * inverse - inverse, 1).sum()


@program("i d, k d", "i=5000-30000 d=2-32 k=4-32", check="on_the_whole")
def k_means(m: Names, points: Array, centres: Array) -> Array:
    nearest = m.argmin((centres * centres).sum(1) - 2 * points @ centres.T, 1)
    counts = m.add_at(m.ones_like(centres[:, 0]), nearest, m.ones_like(points[:, 0]))
    return m.add_at(centres, nearest, points) / counts[:, None]


@program("i d, j d", "i=100-500 j=500-3000 d=3-64")
def nearest_neighbours(m: Names, queries: Array, points: Array) -> Array:
    return m.topk(2 * queries @ points.T - (points * points).sum(1), 4).mean(1)


@program("k d, positive k d, i d", "i=2000-10000 k=3-16 d=2-12", gradient=2)
def gaussian_mixture(m: Names, means: Array, scales: Array, points: Array) -> Array:
    return m.logsumexp((-0.5 * m.square((points[:, None] - means) / scales) - m.log(scales)).sum(2), 1).mean()


@program("v d, weight d d, below:v e, below:v e", "v=1000-8000 e=5000-30000 d=8-64", gradient=2)
def graph_network(m: Names, nodes: Array, weights: Array, sources: Array, targets: Array) -> Array:
    return m.tanh(m.add_at(nodes, targets, nodes[sources]) @ weights)


@program("positive v, below:v e, below:v e", "v=5000-100000 e=50000-500000")
def page_rank(m: Names, rank: Array, sources: Array, targets: Array) -> Array:
    degree = m.add_at(m.ones_like(rank), sources, m.ones_like(rank[sources]))
    return 0.15 + 0.85 * m.add_at(m.zeros_like(rank), targets, (rank / degree)[sources])


@program("v, v k, below:v v k", "v=10000-100000 k=3-16", gradient=2)
def sparse_product(m: Names, x: Array, values: Array, columns: Array) -> Array:
    return (values * x[columns]).sum(1)


@program("160*t, positive 400, positive 201 40", "t=200-2000", gradient=1, dtypes=SINGLE)
def spectrogram(m: Names, audio: Array, window: Array, filters: Array) -> Array:
    return m.log(m.abs(m.fft.rfft(m.frames(audio, 400, 160) * window)) ** 2 @ filters)


@program("b 2*t, b 2*t", "b=4-64 t=512-4096", gradient=2, dtypes=SINGLE)
def cross_correlation(m: Names, x: Array, y: Array) -> Array:
    return m.fft.irfft(m.fft.rfft(x) * m.conj(m.fft.rfft(y)))


@program("t j, dominant k k, j k", "t=50-300 k=3-8 j=2-3", gradient=1)
def kalman_filter(m: Names, readings: Array, motion: Array, sensor: Array) -> Array:
    motion, noise = 0.7 * motion, m.eye(len(sensor), dtype=motion.dtype)
    drift = m.eye(len(motion), dtype=motion.dtype)

    def step(state: tuple[Array, Array], reading: Array) -> tuple[tuple[Array, Array], Array]:
        mean, spread = motion @ state[0], motion @ state[1] @ motion.T + drift
        gain = m.linalg.solve(sensor @ spread @ sensor.T + noise, sensor @ spread).T
        mean = mean + gain @ (reading - sensor @ mean)
        return (mean, spread - gain @ sensor @ spread), mean

    return m.scan(step, (motion[0], drift), readings)[1]


@program("t k, k k", "t=100-500 k=4-48", gradient=2)
def hidden_markov(m: Names, emissions: Array, transitions: Array) -> Array:
    def step(belief: Array, emission: Array) -> tuple[Array, Array]:
        belief = m.logsumexp(belief[:, None] + transitions, 0) + emission
        total = m.logsumexp(belief, 0)
        return belief - total, total

    return m.scan(step, emissions[0], emissions)[1].sum()


@program("t k, k k", "t=100-500 k=4-48")
def viterbi(m: Names, emissions: Array, transitions: Array) -> Array:
    def step(best: Array, emission: Array) -> tuple[Array, Array]:
        scores = best[:, None] + transitions
        return m.max(scores, 0) + emission, m.argmax(scores, 0)

    return m.scan(step, emissions[0], emissions)[1]


@program("3 b, chance t", "b=1-1000 t=50-200", gradient=1)
def lorenz(m: Names, start: Array, steps: Array) -> Array:
    def step(state: Array, length: Array) -> tuple[Array, Array]:
        x, y, z = state[0], state[1], state[2]
        return state + 0.005 * length * m.stack([10 * (y - x), x * (28 - z) - y, x * y - 2.5 * z]), x

    return m.scan(step, start, steps)[1]


@program("g, g, i, i, below:g i", "g=20-2000 i=20000-500000", gradient=2)
def hierarchical_density(m: Names, intercepts: Array, slopes: Array, x: Array, y: Array, group: Array) -> Array:
    return m.square(y - intercepts[group] - slopes[group] * x).sum() + m.square(intercepts).sum()


@program("unit d, i d, chance i", "i=5000-50000 d=4-48", gradient=1)
def logistic_regression(m: Names, weights: Array, x: Array, y: Array) -> Array:
    logits = x @ weights
    return (m.softplus(logits) - y * logits).mean()


@program("positive n, positive n", gradient=1)
def negative_binomial(m: Names, shape: Array, counts: Array) -> Array:
    return (m.lgamma(counts + shape) - m.lgamma(shape) - counts * m.log1p(shape)).mean()


@program("k d, k 1", "k=100-500 d=1-6", gradient=1)
def gaussian_process(m: Names, x: Array, y: Array) -> Array:
    factor = m.linalg.cholesky(m.exp(-m.square(x[:, None] - x).sum(2)) + m.eye(len(x), dtype=x.dtype))
    return m.square(m.linalg.solve_triangular(factor, y)).sum() / 2 + m.log(m.diagonal(factor)).sum()


@program("u d, v d, e, below:u e, below:v e", "u=500-5000 v=500-5000 e=5000-40000 d=8-32", gradient=2)
def matrix_factorization(m: Names, users: Array, items: Array, ratings: Array, user: Array, item: Array) -> Array:
    return m.square((users[user] * items[item]).sum(1) - ratings).mean()


@program("8*d*i d, 8*d*i 1", "i=10-40 d=8-64")
def least_squares(m: Names, x: Array, y: Array) -> Array:
    return m.linalg.solve(x.T @ x, x.T @ y)


@program("i d", "i=2000-20000 d=8-96")
def principal_components(m: Names, x: Array) -> Array:
    centred = x - x.mean(0)
    return m.linalg.eigvalsh(centred.T @ centred / len(x))


@program("definite k k, k", "k=200-1000")
def conjugate_gradients(m: Names, matrix: Array, residual: Array) -> Array:
    x, direction, size = m.zeros_like(residual), residual, residual @ residual
    for _ in range(4):
        image = matrix @ direction
        step = size / (direction @ image)
        x, residual = x + step * direction, residual - step * image
        size, before = residual @ residual, size
        direction = residual + size / before * direction
    return x


@program("positive i j", "i=200-800 j=200-800", gradient=1)
def sinkhorn(m: Names, cost: Array) -> Array:
    plan = -cost
    for axis in (0, 1, 0, 1):
        plan = plan - m.expand_dims(m.logsumexp(plan, axis), axis)
    return m.exp(plan)


@program("chance n, k", "k=16-1024")
def histogram(m: Names, x: Array, counts: Array) -> Array:
    return m.add_at(m.zeros_like(counts), m.astype(x * len(counts), m.index), m.ones_like(x))


@program("n, k, below:k n", "k=10-10000", gradient=1)
def group_means(m: Names, x: Array, prior: Array, group: Array) -> Array:
    return m.add_at(prior, group, x) / m.add_at(m.ones_like(prior), group, m.ones_like(x))


@program("n, below:n b k", "b=100-500 k=200-2000")
def bootstrap(m: Names, x: Array, picks: Array) -> Array:
    return m.sort(x[picks].mean(1), 0)


@program("t k", "t=2000-20000 k=4-64")
def drawdown(m: Names, returns: Array) -> Array:
    wealth = m.cumsum(returns, 0)
    return m.max(m.cummax(wealth, 0) - wealth, 0)


@program("positive n, positive n, chance n", gradient=1)
def black_scholes(m: Names, price: Array, strike: Array, years: Array) -> Array:
    spread = 0.3 * m.sqrt(years)
    upper = (m.log(price / strike) + 0.095 * years) / spread
    below = [(1 + m.erf(d * 0.5**0.5)) / 2 for d in (upper, upper - spread)]
    return price * below[0] - strike * m.exp(-0.05 * years) * below[1]


@program("unit h 1, unit w", "h=200-600 w=200-600", check="on_the_whole")
def mandelbrot(m: Names, imaginary: Array, real: Array) -> Array:
    x, y, count = real, imaginary, 0
    for _ in range(10):
        x, y = m.clip(x * x - y * y + real, -4, 4), m.clip(2 * x * y + imaginary, -4, 4)
        count = count + m.astype(x * x + y * y < 4, m.int32)
    return count


@program("positive k, chance n", "k=16-4096", gradient=1)
def interpolation(m: Names, table: Array, x: Array) -> Array:
    place = x * (len(table) - 1)
    cell = m.astype(place, m.index)
    return table[cell] + (place - m.floor(place)) * (table[cell + 1] - table[cell])


@program("bytes b h w 3, 3, positive 3", "b=1-8 h=128-320 w=128-320", dtypes=SINGLE)
def normalise_images(m: Names, images: Array, mean: Array, spread: Array) -> Array:
    return m.contiguous(m.moveaxis((m.astype(images, m.float32) / 255 - mean) / spread, 3, 1))


@program("bytes 2*h 2*w 3, chance 3", "h=128-400 w=128-400", dtypes=SINGLE)
def grey_thumbnail(m: Names, image: Array, shares: Array) -> Array:
    grey = m.astype(image, m.float32) @ shares
    return grey.reshape(len(grey) // 2, 2, -1, 2).mean((1, 3))


@program("h w", "h=200-1000 w=200-1000")
def sobel_edges(m: Names, image: Array) -> Array:
    down, across = image[:-2] + 2 * image[1:-1] + image[2:], image[2:] - image[:-2]
    return m.sqrt(m.square(down[:, 2:] - down[:, :-2]) + m.square(across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]))


@program("chance i 4, chance j 4", "i=200-1000 j=200-1000")
def box_overlaps(m: Names, a: Array, b: Array) -> Array:
    low = m.maximum(a[:, None, :2], b[:, :2])
    sides = m.relu(m.minimum(a[:, None, :2] + a[:, None, 2:], b[:, :2] + b[:, 2:]) - low)
    shared = sides[..., 0] * sides[..., 1]
    return shared / ((a[:, 2] * a[:, 3])[:, None] + b[:, 2] * b[:, 3] - shared)


@program("i 3, unit 3 3, 3", "i=20000-400000", gradient=2)
def project_points(m: Names, points: Array, rotation: Array, shift: Array) -> Array:
    moved = points @ rotation.T + shift
    return moved[:, :2] / (m.square(moved[:, 2:]) + 1)


@program("b v", "b=1-8 v=8000-50000", check="on_the_whole")
def nucleus_filter(m: Names, logits: Array) -> Array:
    chances = m.sort(m.softmax(logits, 1), 1)
    return m.where(m.cumsum(chances, 1) > 0.1, chances, 0)
