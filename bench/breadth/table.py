"""All the rows, and the public names that have none."""

from typing import Any

from breadth.layers import LAYERS
from breadth.ops import IN_C, OPS
from breadth.programs import PROGRAMS

ROWS = [each for row in (*OPS, *LAYERS, *PROGRAMS, *IN_C) for each in row.and_gradient()]

EXCEPTIONS = {
    "is another name for an op that has a row": """
        acos acosh asin asinh atan atan2 atanh bitwise_left_shift bitwise_right_shift concat conjugate cumulative_prod
        cumulative_sum empty empty_like permute_dims pow""",
    "answers a question about shapes or dtypes": """
        broadcast_shapes can_cast einsum_path isdtype issubdtype result_type""",
    "moves data in or out, and computes nothing": """
        asarray export_function export_to_dot exporter from_dlpack import_function load random.key save save_gguf
        save_safetensors savez savez_compressed""",
    "runs other ops, as the rows do": """
        async_eval checkpoint compile depends eval grad jvp value_and_grad vjp nn.Identity nn.Module nn.Sequential""",
    "is a setting or a counter": """
        clear_cache clear_streams default_device default_stream device_count device_info disable_compile enable_compile
        get_activations get_active_memory get_array_buffer_size get_cache_memory get_memory_limit get_peak_memory
        get_printoptions get_threads install is_available new_stream new_thread_local_stream new_thread_unsafe_stream
        printoptions random.seed reset_peak_memory set_activations set_cache_limit set_default_device set_default_stream
        set_memory_limit set_printoptions set_threads set_wired_limit stats stream synchronize""",
    "needs a GPU's own language": "fast.cuda_kernel fast.metal_kernel fast.precompiled_cuda_kernel",
    "rounds its activations to a format that no peer has": "gather_qqmm qqmm nn.QQLinear",
    "needs several processes": """
        nn.AllToShardedLinear nn.FullyShardedModule nn.QuantizedAllToShardedLinear nn.QuantizedShardedToAllLinear
        nn.ShardedToAllLinear""",
}


def public_names(mx: Any, nn: Any) -> set[str]:
    """The functions of mlx.core and its modules, the layers, and the losses."""

    def functions(module: Any, prefix: str) -> set[str]:
        members = {name: getattr(module, name) for name in dir(module) if name.islower() and name[0] != "_"}
        return {prefix + name for name, value in members.items() if callable(value) and not isinstance(value, type)}

    names = functions(mx, "") | functions(nn.losses, "nn.losses.") - {"nn.losses.get_args"}
    for module in ("linalg", "fft", "random", "fast"):
        names |= functions(getattr(mx, module), f"{module}.")
    return names | {f"nn.{name}" for name, value in vars(nn).items() if isinstance(value, type)}


def without_rows(names: set[str]) -> list[str]:
    """Those that have neither a row nor a reason."""
    return sorted(names - {row.public_name for row in ROWS} - set(" ".join(EXCEPTIONS.values()).split()))
