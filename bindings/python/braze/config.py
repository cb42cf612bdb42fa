"""Named integer settings, for compatibility with MLX, which tunes its GPU code with them. braze reads none."""

import os as _os

_values: dict[str, int] = {}


def _check(name: object, value: object) -> None:
    if not isinstance(name, str) or not isinstance(value, int):
        raise TypeError(f"[config] a setting has a str for its name and an int for its value, got {name!r}, {value!r}")


def get(name: str, default_value: int) -> int:
    """A setting's value. The first read takes it from the environment variable `name`, or else `default_value`."""
    _check(name, default_value)
    if name not in _values:
        try:
            _values[name] = int(_os.environ.get(name, default_value))
        except ValueError:
            _values[name] = 0
    return _values[name]


def update(name: str, value: int) -> None:
    """Change a setting. The environment variable is not changed."""
    _check(name, value)
    _values[name] = value


class ScopedUpdate:
    """Changes settings inside a `with` block, and restores them afterwards."""

    def __init__(self, **configs: int) -> None:
        self._inner = configs

    def __enter__(self) -> "ScopedUpdate":
        self._outer = {name: _values[name] for name in self._inner if name in _values}
        for name, value in self._inner.items():
            update(name, value)
        return self

    def __exit__(self, *exception: object) -> None:
        for name in self._inner:
            del _values[name]
        _values.update(self._outer)


def scoped_update(**configs: int) -> ScopedUpdate:
    """A context manager that changes the given settings inside a `with` block."""
    return ScopedUpdate(**configs)
