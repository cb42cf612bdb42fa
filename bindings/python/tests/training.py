"""Two small models that train from a seed. The oracle's process imports this too, and there `mlx.core` is MLX."""

import mlx.core as mx
from mlx import nn, optimizers


def convolutional():
    model = nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1),
        nn.BatchNorm(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3, stride=2, padding=1),
        nn.GELU(),
        nn.Dropout(0.1),
        lambda x: x.flatten(1),
        nn.Linear(64, 4),
    )
    patterns = mx.random.normal((4, 8, 8, 1))

    def batch():
        labels = mx.random.randint(0, 4, (16,))
        return patterns[labels] + mx.random.normal((16, 8, 8, 1)), labels

    return model, optimizers.SGD(0.05, momentum=0.9), batch


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(16, 32)
        self.positions = nn.RoPE(32)
        self.layers = nn.TransformerEncoder(2, 32, 4, 64, dropout=0.1)
        self.norm = nn.RMSNorm(32)

    def __call__(self, tokens):
        return self.embedding.as_linear(self.norm(self.layers(self.positions(self.embedding(tokens)), "causal")))


def transformer():
    def batch():
        tokens = (mx.random.randint(0, 16, (8, 1)) + 3 * mx.arange(13)) % 16
        return tokens[:, :-1], tokens[:, 1:]

    return Transformer(), optimizers.AdamW(optimizers.cosine_decay(5e-3, 40)), batch


def losses(name, compiled):
    mx.random.seed(7)
    model, optimizer, batch = globals()[name]()

    def step(x, y):
        loss, gradients = nn.value_and_grad(model, lambda: nn.losses.cross_entropy(model(x), y, reduction="mean"))()
        optimizer.update(model, optimizers.clip_grad_norm(gradients, 1.0)[0])
        return loss

    state = [model.state, optimizer.state, mx.random.state]
    if compiled:
        step = mx.compile(step, inputs=state, outputs=state)
    history = []
    for _ in range(30):
        history.append(step(*batch()))
        mx.eval(history[-1], state)
    return mx.stack(history)
