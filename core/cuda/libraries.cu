/*
 * cuBLAS is hundreds of megabytes that a machine with no GPU should neither need nor wait for, so
 * it is loaded here, once a GPU has been found, and not by the dynamic linker.
 */
#include "core/cuda/libraries.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cublas_v2.h>
#include <dlfcn.h>
#include <mutex>
#include <new>

template <typename Key> td_status td_sort_pairs(td_queue queue, td_pairs<Key> *pairs, int bits)
{
    cub::DoubleBuffer<Key> keys(pairs->keys, pairs->spare_keys);
    cub::DoubleBuffer<Key> positions(pairs->positions, pairs->spare_positions);
    char *workspace = nullptr;
    size_t bytes = 0;
    auto sort = [&] {
        return td_cuda_status(queue, cub::DeviceRadixSort::SortPairs(workspace, bytes, keys,
                                                                     positions, (Key)pairs->count,
                                                                     0, bits, TD_STREAM));
    };
    td_scratch scratch(queue);
    TD_TRY(sort()); /* with no workspace, it only says how much it needs */
    TD_TRY(scratch.take((int64_t)bytes, &workspace));
    TD_TRY(td_pace(queue, pairs->count * bits));
    TD_TRY(sort());
    *pairs = {pairs->count, keys.Current(), positions.Current(), keys.Alternate(),
              positions.Alternate()};
    return TD_OK;
}

template td_status td_sort_pairs(td_queue, td_pairs<int32_t> *, int);
template td_status td_sort_pairs(td_queue, td_pairs<int64_t> *, int);

/* Spelled out, since C++ has a second function of this name. */
using gemm_function = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                     int, const void *, const void *, cudaDataType, int, long long,
                                     const void *, cudaDataType, int, long long, const void *,
                                     void *, cudaDataType, int, long long, int, cublasComputeType_t,
                                     cublasGemmAlgo_t);

/* One handle serves every stream, since each would hold memory outside the budget. */
struct td_blas {
    std::mutex lock; /* held while a call is being queued */
    cublasHandle_t handle;
    decltype(cublasDestroy_v2) *destroy;
    decltype(cublasSetStream_v2) *set_stream;
    decltype(cublasSetWorkspace_v2) *set_workspace;
    gemm_function *gemm;
};

template <typename Function> static bool find(void *library, const char *name, Function **function)
{
    *function = reinterpret_cast<Function *>(dlsym(library, name));
    return *function != nullptr;
}

td_blas *td_blas_open()
{
    char name[32];
    snprintf(name, sizeof name, "libcublas.so.%d", CUBLAS_VER_MAJOR);
    void *library = dlopen(name, RTLD_NOW);
    auto *blas = library ? new (std::nothrow) td_blas{} : nullptr;
    decltype(cublasCreate_v2) *create = nullptr;
    if (blas && find(library, "cublasCreate_v2", &create) &&
        find(library, "cublasDestroy_v2", &blas->destroy) &&
        find(library, "cublasSetStream_v2", &blas->set_stream) &&
        find(library, "cublasSetWorkspace_v2", &blas->set_workspace) &&
        find(library, "cublasGemmStridedBatchedEx", &blas->gemm) &&
        create(&blas->handle) == CUBLAS_STATUS_SUCCESS)
        return blas;
    delete blas;
    return nullptr;
}

void td_blas_close(td_blas *blas)
{
    if (blas)
        blas->destroy(blas->handle);
    delete blas;
}

static cudaDataType type_of(td_dtype dtype)
{
    switch (dtype) {
    case TD_FLOAT16: return CUDA_R_16F;
    case TD_BFLOAT16: return CUDA_R_16BF;
    case TD_FLOAT32: return CUDA_R_32F;
    default: return CUDA_R_64F;
    }
}

static bool lies_by_rows(const td_matrices &matrices)
{
    return matrices.column_step == 1 && matrices.row_step >= matrices.columns;
}

static int leading_step(const td_matrices &matrices)
{
    return (int)(lies_by_rows(matrices) ? matrices.row_step : matrices.column_step);
}

/*
 * cuBLAS is column-major, so it is asked for the transposed result: right × leftᵀ. Neither the
 * default mode nor these compute types use TF32.
 */
static cublasStatus_t call_gemm(const td_blas &blas, const td_tile &tile)
{
    const td_matrices &left = tile.left, &right = tile.right, &out = tile.out;
    const float narrow[] = {0, 1};
    const double wide[] = {0, 1};
    bool is_wide = out.dtype == TD_FLOAT64;
    auto factor = [&](int value) { return is_wide ? (const void *)&wide[value] : &narrow[value]; };
    return blas.gemm(blas.handle, lies_by_rows(right) ? CUBLAS_OP_T : CUBLAS_OP_N,
                     lies_by_rows(left) ? CUBLAS_OP_N : CUBLAS_OP_T, (int)right.rows,
                     (int)left.rows, (int)left.columns, factor(1), right.data, type_of(right.dtype),
                     leading_step(right), right.batch_step, left.data, type_of(left.dtype),
                     leading_step(left), left.batch_step, factor(tile.accumulate), out.data,
                     type_of(out.dtype), (int)out.row_step, out.batch_step, (int)out.count,
                     is_wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

td_status td_blas_multiply(td_queue queue, const td_tile &tile)
{
    const int64_t workspace_bytes = 4 << 20;
    td_scratch scratch(queue);
    char *workspace = nullptr;
    TD_TRY(scratch.take(workspace_bytes, &workspace));

    td_blas &blas = *queue.gpu->blas;
    std::unique_lock<std::mutex> held(blas.lock);
    cublasStatus_t status = blas.set_stream(blas.handle, TD_STREAM);
    if (status == CUBLAS_STATUS_SUCCESS)
        status = blas.set_workspace(blas.handle, workspace, workspace_bytes);
    if (status == CUBLAS_STATUS_SUCCESS)
        status = call_gemm(blas, tile);
    held.unlock();

    if (status == CUBLAS_STATUS_SUCCESS)
        return TD_OK;
    if (status == CUBLAS_STATUS_ALLOC_FAILED)
        return td_cuda_status(queue, cudaErrorMemoryAllocation);
    TD_TRY(td_wait(queue));
    return td_fail(&queue.job->error, TD_DEVICE_FAILED, "cuBLAS failed on %s, with status %d",
                   queue.gpu->device.name, (int)status);
}
