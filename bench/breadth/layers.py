"""The rows for mlx.nn. braze runs the layer itself, and the peers run the function beside it on the same weights."""

from typing import Any

from breadth.row import SINGLE, WIDE, Function, Row

Array = Any

ACTIVATIONS = {
    "CELU": "celu", "ELU": "elu", "GELU": "gelu", "HardShrink": "hardshrink", "HardTanh": "hardtanh",
    "Hardswish": "hardswish", "LeakyReLU": "leaky_relu", "LogSigmoid": "logsigmoid", "LogSoftmax": "log_softmax",
    "Mish": "mish", "ReLU": "relu", "ReLU2": "relu2", "ReLU6": "relu6", "SiLU": "silu",
    "Sigmoid": "sigmoid", "Softmax": "softmax_last", "Softmin": "softmin", "Softplus": "softplus",
    "Softshrink": "softshrink", "Softsign": "softsign", "Tanh": "tanh",
}  # fmt: skip
IMAGES = {1: "b=2-8 x=256-2048", 2: "b=1-4 x=16-56 y=16-56", 3: "b=1-2 x=8-16 y=8-16 z=8-16"}
FEATURES = "b=2-8 t=64-512 d=32-256"
SEQUENCES = "b=1-32 t=16-64 i=16-128 h=16-128"
TOKENS = "b=1-4 t=32-128 d=8-32"
HEADS = 4


def layer(
    name: str, operands: str, make: Function, function: Function, extents: str = "", weights: str = "", **settings: Any
) -> Row:
    """`make` takes the layer's class and the static operands."""
    kind = name.partition(":")[0]
    return Row(
        f"nn.{name}",
        operands,
        function,
        extents,
        weights=weights,
        layer=lambda nn, *statics: make(getattr(nn, kind), *statics),
        **settings,
    )


def activation(name: str, function: str) -> Row:
    return layer(name, "...", lambda kind: kind(), lambda m, x: getattr(m, function)(x))


def spatial(rank: int) -> list[Row]:
    image, window = f"b {' '.join('xyz'[:rank])} i", " ".join("k" * rank)
    extents = f"{IMAGES[rank]} i=3-{96 // rank} o=8-{96 // rank} k=3-3 s=1-2"

    def convolution(name: str, op: str) -> Row:
        return layer(
            name,
            f"{image}, weight o {window} i, o, =i, =o, =k, =s",
            lambda kind, *sizes: kind(*sizes, 1),
            lambda m, x, w, bias, i, o, k, s: getattr(m, op)(x, w, s, 1) + bias,
            extents,
            "weight bias",
        )

    def pool(name: str, op: str, sizes: str) -> Row:
        return layer(
            name,
            f"distinct {image}, {sizes}",
            lambda kind, *sizes: kind(*sizes),
            lambda m, *operands: getattr(m, op)(*operands),
            extents,
        )

    return [
        convolution(f"Conv{rank}d", f"conv{rank}d"),
        convolution(f"ConvTranspose{rank}d", f"conv_transpose{rank}d"),
        pool(f"MaxPool{rank}d", "max_pool", "=2, =2"),
        pool(f"AvgPool{rank}d", "avg_pool", "=2, =2"),
        pool(f"MaxPool{rank}d:overlapping", "max_pool", "=3, =s"),
        pool(f"AvgPool{rank}d:overlapping", "avg_pool", "=3, =s"),
    ]


def dropout(name: str, operands: str, extents: str) -> Row:
    """Its mask comes from the global key, which compiling would freeze. The check counts each channel once."""
    return layer(
        name,
        f"{operands}, key",
        lambda kind: kind(0.25),
        lambda m, x, key: m.dropout(x, 0.25, key, name != "Dropout"),
        extents,
        dtypes=SINGLE,
        compiles=False,
        call=lambda drop, x, key: drop(x),
        check="distribution",
        differentiable=1,
        canonical=lambda np, *results: [x.reshape(len(x), -1, x.shape[-1])[:, 0] for x in results],
    )


# A transformer's parts list their weights as pairs of a name and an operand, and their functions take them in turn.
Weights = list[tuple[str, str]]


def within(prefix: str, weights: Weights) -> Weights:
    return [(f"{prefix}.{name}", operand) for name, operand in weights]


NORM = [("weight", "positive 4*d"), ("bias", "4*d")]
ATTENTION = [(f"{name}_proj.weight", "weight 4*d 4*d") for name in ("query", "key", "value", "out")]
MLP = [
    ("linear1.weight", "weight 16*d 4*d"),
    ("linear1.bias", "16*d"),
    ("linear2.weight", "weight 4*d 16*d"),
    ("linear2.bias", "4*d"),
]
ENCODER_LAYER = [*within("ln1", NORM), *within("attention", ATTENTION), *within("ln2", NORM), *MLP]
DECODER_LAYER = [
    *within("ln1", NORM),
    *within("self_attention", ATTENTION),
    *within("ln2", NORM),
    *within("cross_attention", ATTENTION),
    *within("ln3", NORM),
    *MLP,
]
ENCODER = [*within("layers.0", ENCODER_LAYER), *within("ln", NORM)]
DECODER = [*within("layers.0", DECODER_LAYER), *within("ln", NORM)]


class Transformer:
    """The parts of a transformer that normalises first, in any library."""

    def __init__(self, m: Array, weights: list[Array]) -> None:
        self.m, self.take = m, iter(weights).__next__

    def norm(self, x: Array) -> Array:
        return self.m.fast.layer_norm(x, self.take(), self.take(), 1e-5)

    def attention(self, x: Array, memory: Array = None) -> Array:
        sources = (x, x, x) if memory is None else (x, memory, memory)
        heads = [(y @ self.take().T).reshape(*y.shape[:2], HEADS, -1).swapaxes(1, 2) for y in sources]
        return self.m.attend(*heads, heads[0].shape[3] ** -0.5, False).swapaxes(1, 2).reshape(x.shape) @ self.take().T

    def mlp(self, x: Array) -> Array:
        hidden = self.m.relu(self.m.linear(x, self.take(), self.take()))
        return self.m.linear(hidden, self.take(), self.take())

    def layer(self, x: Array, memory: Array = None) -> Array:
        x = x + self.attention(self.norm(x))
        if memory is not None:
            x = x + self.attention(self.norm(x), memory)
        return x + self.mlp(self.norm(x))

    def stack(self, x: Array, memory: Array = None) -> Array:
        return self.norm(self.layer(x, memory))

    def whole(self, source: Array, target: Array) -> Array:
        return self.stack(target, self.stack(source))


def transformer(name: str, inputs: int, weights: Weights, make: Function, function: Function) -> Row:
    masks = sum(name.endswith("out_proj.weight") for name, _ in weights)

    def call(part: Function, *arrays: Array) -> Array:
        """Attention takes its keys again as values. Everything else takes a mask for each attention in it."""
        return part(*arrays, arrays[1]) if weights is ATTENTION else part(*arrays, *[None] * masks)

    operands = ", ".join([*["b t 4*d"] * inputs, *(operand for _, operand in weights), "=4*d"])
    return layer(
        name,
        operands,
        make,
        lambda m, *xs: function(Transformer(m, list(xs[inputs:-1])), *xs[:inputs]),
        TOKENS,
        " ".join(name for name, _ in weights),
        dtypes=SINGLE,
        check="on_the_whole",
        call=call,
    )


def loss(name: str, operands: str, function: Function, differentiable: int = 1) -> Row:
    return Row(
        f"nn.losses.{name}",
        operands,
        function,
        dtypes=WIDE,
        differentiable=differentiable,
        layer=lambda nn: getattr(nn.losses, name),
        call=lambda loss, *arrays: loss(*arrays, reduction="mean"),
    )


LAYERS = [
    *(activation(name, function) for name, function in ACTIVATIONS.items()),
    # The layer's constants have five or six digits, and the peers' have all, which float64 would show.
    layer("SELU", "...", lambda kind: kind(), lambda m, x: m.selu(x), dtypes=(*SINGLE, "float16", "bfloat16")),
    layer("Step", "...", lambda kind: kind(), lambda m, x: m.step(x), differentiable=0),
    layer("GELU:tanh", "...", lambda kind: kind("tanh"), lambda m, x: m.gelu_tanh(x)),
    layer("GLU", "r 2*c", lambda kind: kind(), lambda m, x: m.glu(x)),
    layer("PReLU", "r c, c, =c", lambda kind, c: kind(c), lambda m, x, w, c: m.prelu(x, w), weights="weight"),
    layer(
        "Linear",
        "b i, weight o i, o, =i, =o",
        lambda kind, *sizes: kind(*sizes),
        lambda m, x, w, bias, *_: m.linear(x, w, bias),
        "b=1-512 i=128-1024 o=128-1024",
        "weight bias",
    ),
    layer(
        "Bilinear",
        "b i, b j, weight o j i, o, =i, =j, =o",
        lambda kind, *sizes: kind(*sizes),
        lambda m, x, y, w, bias, *_: (
            ((x @ w.reshape(-1, x.shape[1]).T).reshape(len(x), len(w), -1) * y[:, None]).sum(2) + bias
        ),
        "b=32-256 i=16-64 j=16-64 o=8-64",
        "weight bias",
    ),
    layer(
        "Embedding",
        "below:v b, v d, =v, =d",
        lambda kind, *sizes: kind(*sizes),
        lambda m, ids, w, *_: m.embed(w, ids),
        "b=256-4096 v=256-8192 d=32-256",
        "weight",
    ),
    layer(
        "QuantizedLinear",
        "b 64*k, levels o 64*k, =64*k, =o",
        lambda kind, *sizes: kind(*sizes, bias=False),
        lambda m, x, w, *_: x @ w.T,
        "b=1-64 o=256-2048 k=4-16",
        "weight scales biases",
        differentiable=1,
        before=lambda m, x, w, *_: [x, *m.packed(w)],
    ),
    layer(
        "QuantizedEmbedding",
        "below:v b, levels v 64*k, =v, =64*k",
        lambda kind, *sizes: kind(*sizes),
        lambda m, ids, w, *_: m.embed(w, ids),
        "b=256-4096 v=256-4096 k=1-4",
        "weight scales biases",
        differentiable=0,
        before=lambda m, ids, w, *_: [ids, *m.packed(w)],
    ),
    *(row for rank in IMAGES for row in spatial(rank)),
    layer("Upsample", "b x y i", lambda kind: kind(2), lambda m, x: m.upsample(x, "nearest"), f"{IMAGES[2]} i=3-32"),
    layer(
        "Upsample:linear",
        "b x y i",
        lambda kind: kind(2, "linear"),
        lambda m, x: m.upsample(x, "bilinear"),
        f"{IMAGES[2]} i=3-32",
        dtypes=SINGLE,
    ),
    layer(
        "LayerNorm",
        "b t d, d, d, =d",
        lambda kind, d: kind(d),
        lambda m, x, w, bias, d: m.fast.layer_norm(x, w, bias, 1e-5),
        FEATURES,
        "weight bias",
    ),
    layer(
        "RMSNorm",
        "b t d, d, =d",
        lambda kind, d: kind(d),
        lambda m, x, w, d: m.fast.rms_norm(x, w, 1e-5),
        FEATURES,
        "weight",
    ),
    layer(
        "BatchNorm",
        "b t d, d, d, =d",
        lambda kind, d: kind(d, track_running_stats=False),
        lambda m, x, w, bias, d: m.batch_norm(x, w, bias),
        FEATURES,
        "weight bias",
    ),
    layer(
        "InstanceNorm",
        "b t d, d, d, =d",
        lambda kind, d: kind(d, affine=True),
        lambda m, x, w, bias, d: m.group_norm(x, d, w, bias),
        FEATURES,
        "weight bias",
    ),
    layer(
        "GroupNorm",
        "b t 4*d, 4*d, 4*d, =4*d",
        lambda kind, d: kind(4, d, pytorch_compatible=True),
        lambda m, x, w, bias, d: m.group_norm(x, 4, w, bias),
        "b=2-8 t=64-512 d=8-64",
        "weight bias",
    ),
    dropout("Dropout", "r 1 c", ""),
    dropout("Dropout2d", "b x y i", f"{IMAGES[2]} i=32-128"),
    dropout("Dropout3d", "b x y z i", f"{IMAGES[3]} i=32-128"),
    layer(
        "RNN",
        "b t i, weight h i, weight h h, h, =i, =h",
        lambda kind, *sizes: kind(*sizes),
        lambda m, *operands: m.rnn(*operands[:-2]),
        SEQUENCES,
        "Wxh Whh bias",
        dtypes=SINGLE,
    ),
    layer(
        "GRU",
        "b t i, weight 3*h i, weight 3*h h, 3*h, h, =i, =h",
        lambda kind, *sizes: kind(*sizes),
        lambda m, *operands: m.gru(*operands[:-2]),
        SEQUENCES,
        "Wx Wh b bhn",
        dtypes=SINGLE,
    ),
    layer(
        "LSTM",
        "b t i, weight 4*h i, weight 4*h h, 4*h, =i, =h",
        lambda kind, *sizes: kind(*sizes),
        lambda m, *operands: m.lstm(*operands[:-2]),
        SEQUENCES,
        "Wx Wh bias",
        dtypes=SINGLE,
        call=lambda lstm, x: lstm(x)[0],
    ),
    layer("RoPE", "b 4 t 8*d, =8*d", lambda kind, d: kind(d), lambda m, x, d: m.rotate(x), "b=1-8 t=32-256 d=4-16"),
    layer(
        "SinusoidalPositionalEncoding",
        "t, =2*d",
        lambda kind, d: kind(d),
        lambda m, x, d: m.sinusoids(x, d // 2),
        "t=256-4096 d=16-256",
        dtypes=SINGLE,
    ),
    layer("ALiBi", "b 8 t t", lambda kind: kind(), lambda m, x: m.alibi(x), "b=1-4 t=64-256"),
    transformer("MultiHeadAttention", 2, ATTENTION, lambda kind, d: kind(d, HEADS), Transformer.attention),
    transformer("TransformerEncoderLayer", 1, ENCODER_LAYER, lambda kind, d: kind(d, HEADS), Transformer.layer),
    transformer("TransformerDecoderLayer", 2, DECODER_LAYER, lambda kind, d: kind(d, HEADS), Transformer.layer),
    transformer("TransformerEncoder", 1, ENCODER, lambda kind, d: kind(1, d, HEADS), Transformer.stack),
    transformer("TransformerDecoder", 2, DECODER, lambda kind, d: kind(1, d, HEADS), Transformer.stack),
    transformer(
        "Transformer",
        2,
        [*within("encoder", ENCODER), *within("decoder", DECODER)],
        lambda kind, d: kind(d, HEADS, 1, 1),
        Transformer.whole,
    ),
    loss("cross_entropy", "r c, below:c r", lambda m, x, ids: m.fast.cross_entropy(x, ids).mean()),
    loss("nll_loss", "r c, below:c r", lambda m, x, ids: -m.take_along_axis(x, ids[:, None], 1).mean()),
    loss("binary_cross_entropy", "..., chance ...", lambda m, x, y: (m.softplus(x) - x * y).mean()),
    loss("mse_loss", "..., ...", lambda m, x, y: m.square(x - y).mean()),
    loss("l1_loss", "..., ...", lambda m, x, y: m.abs(x - y).mean()),
    loss("huber_loss", "..., ...", lambda m, x, y: m.huber(x, y)),
    loss("smooth_l1_loss", "..., ...", lambda m, x, y: m.huber(x, y)),
    loss("log_cosh_loss", "..., ...", lambda m, x, y: m.log(m.cosh(x - y)).mean()),
    loss("hinge_loss", "..., signs ...", lambda m, x, y: m.relu(1 - x * y).mean()),
    loss("margin_ranking_loss", "..., ..., signs ...", lambda m, x, y, sign: m.relu(sign * (y - x)).mean()),
    loss("kl_div_loss", "r c, r c", lambda m, x, y: (m.exp(y) * (y - x)).sum(1).mean()),
    loss("gaussian_nll_loss", "..., ..., positive ...", lambda m, x, y, v: (m.log(v) + m.square(x - y) / v).mean() / 2),
    loss(
        "cosine_similarity_loss",
        "r c, r c",
        lambda m, x, y: ((x * y).sum(1) / (m.linalg.norm(x, axis=1) * m.linalg.norm(y, axis=1))).mean(),
    ),
    loss(
        "triplet_loss",
        "r c, r c, r c",
        lambda m, x, y, z: m.relu(
            m.sqrt(m.square(x - y).sum(1) + 1e-6) - m.sqrt(m.square(x - z).sum(1) + 1e-6) + 1
        ).mean(),
    ),
]
