/* What the headers cannot tell: which arguments are good together, and which are never good. */
#include "arguments.h"

typedef struct {
  const char *pattern, *text;
} Row;

#define QUANTIZED "x:f32 2 64;w:u32 64 8;@(scales|biases):f32 64 1;"

/* Each pattern of parameters gets the sample after its colon. Later rows override earlier ones. */
static const Row hints[] = {
    {"*", "global_scale*:empty;axis1:0;*offset:0"},
    {"*_new_data*", "shape:2,2"},
    {"mlx_random_*", "key:u32 2;shape:2,2;width:4"},
    {"mlx_random_multivariate_normal", "mean:f32 2"},
    {"mlx_random_randint", "dtype:7"},
    {"mlx_random_categorical_shape", "shape:2"},
    {"mlx_@(zeros|ones|full|broadcast_to|reshape|as_strided)", "shape:2,2;strides:2,1"},
    {"mlx_@(arange|linspace*)", "stop:7"},
    {"mlx_searchsorted", "sorted_sequence:f32 2;side:left"},
    {"braze_convolve", "[av]:f32 2;mode:same"},
    {"braze_unique_sized", "fill_value:f32"},
    {"braze_einsum_*", "operands:f32 2 2,f32 2 2"},
    {"mlx_unflatten", "shape:2,1"},
    {"mlx_squeeze*", "a:f32 1 1"},
    {"mlx_transpose_axes", "axes:1,0"},
    {"mlx_@(concatenate*|stack*|meshgrid|broadcast_arrays|einsum)",
     "@(arrays|inputs|operands):f32 2 2,f32 2 2;indexing:xy"},
    {"mlx_pad*", "pad_value:f32;mode:constant;*_pad_size:1"},
    {"mlx_@(bitwise_*|*_shift)", "[ab]:i32 2 2"},
    {"mlx_fft_*@(2|n)", "n:2,2;axes:0,1"},
    {"mlx_fft_*fft", "n:2"},
    {"mlx_linalg_*", "UPLO:L"},
    {"mlx_linalg_norm*", "axis:0,1"},
    {"mlx_slice*", "start:0,0;stop:2,2;strides:1,1"},
    {"mlx_slice*_dynamic", "start:i32 1;slice_size:1,2;update:f32 1 2"},
    {"mlx_@(take*|put_*|scatter_add_axis)", "indices:i32 2 2"},
    {"mlx_@(gather|scatter)?(_add|_prod|_max|_min)?(_single)",
     "indices:i32 2;axis:0;slice_sizes:1,2;updates:f32 2 1 2"},
    {"*_masked_@(scatter|select)", "mask:bool 2 2;src:f32 3"},
    {"mlx_conv*", "*padding*:0"},
    {"mlx_conv*1d", "@(input|weight):f32 2 2 2"},
    {"mlx_conv*2d", "@(input|weight):f32 2 2 2 2"},
    {"mlx_conv*3d", "@(input|weight):f32 2 2 2 2 2"},
    {"mlx_conv_general", "@(input|weight):f32 2 2 2;@(stride|*dilation):1"},
    {"mlx_gather_mm", "[ab]:f32 2 2 2;*_indices:u32 2"},
    {"mlx_block_masked_mm", "block_size:32;mask_*:bool 1 1"},
    {"mlx_segmented_mm", "segments:u32 2 2"},
    {"*_quantize", "w:f32 2 64"},
    {"mlx_@(dequantize|quantized_matmul|gather_qmm)", QUANTIZED "transpose:true"},
    {"mlx_gather_qmm", "x:f32 2 2 64;w:u32 2 4 8;@(scales|biases):f32 2 4 1;?hs_indices:u32 2"},
    {"*_qqmm", "x:f32 2 64;w:u32 4 8;w_scales:u8 4 4;mode:nvfp4"},
    {"mlx_fast_*_norm", "@(weight|bias):f32 2"},
    {"mlx_fast_rope*", "x:f32 2 2 2;dims:2;base:7;freqs:empty"},
    {"mlx_fast_rope_dynamic", "offset:i32"},
    {"*_attention", "@(queries|keys|values):f32 2 2 2 2;sinks:f32 2;window_size:2"},
    {"mlx_fast_cross_entropy", "targets:i32 2"},
    {"braze_gated_delta_update",
     "@(queries|keys|values|initial_state):f32 2 2 2 2;@(gates|beta):f32 2 2 2;mask:bool 2 2"},
    {"*_gather_qmm", "x:f32 2 2 64;w:u32 2 4 8;@(scales|biases):f32 2 4 1;?hs_indices:u32 2;transpose:true"},
    {"mlx_gather_qqmm", "x:f32 2 2 64;w:u32 2 4 8;scales_w:u8 2 4 4;?hs_indices:u32 2"},
    {"braze_?(i)stft", "x:f32 8;n_fft:2;hop_length:1;window:f32 2;pad_mode:constant"},
    {"mlx_detail_vmap_replace", "s_*:placeholder f32 2"},
    {"mlx_value_and_grad", "fun:sum"},
    {"mlx_imported_function_apply_kwargs", "kwargs:"},
    {"braze_cond", "predicate:bool"},
    {"braze_while_loop", "test:bool"},
    {"braze_scan", "state:f32 2"},
    {"braze_@(gradients|closure_new_graph)", "@(outputs|placeholders):placeholder f32 2 2"},
    {0},
};

static const Row excuses[] = {
    {"_mlx_error", "it only raises an error"},
    {"mlx_distributed_@(group_split|send|recv|recv_like)", "it needs a second process: see scripts/check-distributed"},
    {"braze_array_end_loan", "it needs a loan to have begun"},
    {"braze_placeholder", "its result has no value"},
    {"mlx_fast_*_kernel_@(new|apply)", "GPU source code is refused"},
    {0},
};

/* By type. */
static const Row invalid[] = {
    {"mlx_stream", "empty"},
    {"mlx_?(optional_)dtype", "@(14|-*|2147483647)"},
    {"mlx_@(fft_norm|compile_mode|device_type)", "@([4-9]*|-*|3?|2147483647)"},
    {"*[[]]", "@(null|endless)"},
    {0},
};

/* These leave an argument unread, as their headers say. A norm's null axes mean all of them. */
static const char lenient[] = "@(*_free|mlx_fast_*_kernel_*|mlx_linalg_norm*)";

bool is_never_valid(const Entry *entry, const Call *call) {
  for (int i = 0; i < entry->count; i++)
    for (const Row *row = invalid; row->pattern; row++)
      if (matches(row->pattern, entry->parameters[i].type) && matches(row->text, call->arguments[i].text))
        return !matches(lenient, entry->name);
  return false;
}

static void follow(const Row *hint, const Entry *entry, Call *call) {
  Sample setting, names;
  for (const char *settings = hint->text; next_part(&settings, ';', &setting);) {
    const char *sample = setting.text;
    next_part(&sample, ':', &names);
    for (int i = 0; sample && i < entry->count; i++)
      if (matches(names.text, entry->parameters[i].name)) snprintf(call->arguments[i].text, SAMPLE_SIZE, "%s", sample);
  }
}

Call first_call(const Entry *entry) {
  Call call = {0};
  for (int i = 0; i < entry->count; i++) {
    Sample room;
    const char *samples = samples_of(&entry->parameters[i], &room);
    next_part(&samples, '|', &call.arguments[i]);
  }
  for (const Row *hint = hints; hint->pattern; hint++)
    if (matches(hint->pattern, entry->name)) follow(hint, entry, &call);
  return call;
}

const char *excuse_for(const Entry *entry) {
  for (const Row *excuse = excuses; excuse->pattern; excuse++)
    if (matches(excuse->pattern, entry->name)) return excuse->text;
  return NULL;
}
