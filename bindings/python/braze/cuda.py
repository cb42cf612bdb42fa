"""NVIDIA's GPUs, which braze does not use."""


def is_available() -> bool:
    """Whether there is a CUDA back end: never."""
    return False


def get_arch_list() -> list[str]:
    """The GPU architectures that braze was built for: none."""
    return []
