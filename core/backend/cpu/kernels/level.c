#include "core/backend/cpu/kernels/level.h"

void TD_AT_LEVEL(td_load_kernels)(td_kernels *kernels)
{
    TD_AT_LEVEL(td_load_maps)(kernels);
    TD_AT_LEVEL(td_load_casts)(kernels);
    TD_AT_LEVEL(td_load_division)(kernels);
    TD_AT_LEVEL(td_load_modulo)(kernels);
    TD_AT_LEVEL(td_load_transcendentals)(kernels);
    TD_AT_LEVEL(td_load_elementary_f32)(kernels);
    TD_AT_LEVEL(td_load_elementary_f64)(kernels);
    TD_AT_LEVEL(td_load_gelu)(kernels);
    TD_AT_LEVEL(td_load_chains)(kernels);
    TD_AT_LEVEL(td_load_moves)(kernels);
    TD_AT_LEVEL(td_load_reductions)(kernels);
    TD_AT_LEVEL(td_load_scatters)(kernels);
    TD_AT_LEVEL(td_load_dots)(kernels);
    TD_AT_LEVEL(td_load_gemm)(kernels);
    TD_AT_LEVEL(td_load_taps)(kernels);
    TD_AT_LEVEL(td_load_winograd)(kernels);
    TD_AT_LEVEL(td_load_small_matrices)(kernels);
    TD_AT_LEVEL(td_load_quantized)(kernels);
    TD_AT_LEVEL(td_load_bags)(kernels);
    TD_AT_LEVEL(td_load_sorts)(kernels);
}
