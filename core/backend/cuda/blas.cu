#include "core/backend/cuda/blas.cuh"

#include "core/backend/cuda/library.cuh"

#include <cublas_v2.h>
#include <memory>
#include <mutex>
#include <new>

/* The type of cublasGemmStridedBatchedEx. C++ overloads that name, so decltype cannot give it. */
using gemm_function = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                     int, const void *, const void *, cudaDataType, int, long long,
                                     const void *, cudaDataType, int, long long, const void *,
                                     void *, cudaDataType, int, long long, int, cublasComputeType_t,
                                     cublasGemmAlgo_t);

/* All streams share one handle, since each handle holds memory outside the budget. */
struct td_blas {
    std::mutex lock; /* held while a call is being queued */
    cublasHandle_t handle;
    size_t workspace_bytes;
    decltype(cublasGetStatusString) *describe;
    decltype(cublasDestroy_v2) *destroy;
    decltype(cublasSetStream_v2) *set_stream;
    decltype(cublasSetWorkspace_v2) *set_workspace;
    gemm_function *gemm;
};

td_status td_blas_open(int major, td_blas **opened, td_error *error)
{
    std::unique_ptr<td_blas> blas(new (std::nothrow) td_blas{});
    if (!blas)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory to load cuBLAS with");

    td_library library("cublas", CUBLAS_VER_MAJOR);
    decltype(cublasCreate_v2) *create = nullptr;
    if (!library.find("cublasCreate_v2", &create) ||
        !library.find("cublasDestroy_v2", &blas->destroy) ||
        !library.find("cublasGetStatusString", &blas->describe) ||
        !library.find("cublasSetStream_v2", &blas->set_stream) ||
        !library.find("cublasSetWorkspace_v2", &blas->set_workspace) ||
        !library.find("cublasGemmStridedBatchedEx", &blas->gemm))
        return library.failure(error);
    cublasStatus_t status = create(&blas->handle);
    if (status != CUBLAS_STATUS_SUCCESS)
        return td_fail(error, TD_DEVICE_FAILED, "cublasCreate failed: %s", blas->describe(status));

    /* The sizes that NVIDIA recommends for Hopper and later, and for earlier GPUs. */
    blas->workspace_bytes = major >= 9 ? 32 << 20 : 4 << 20;
    *opened = blas.release();
    return TD_OK;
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
static cublasStatus_t call_gemm(const td_blas &blas, const td_blas_tile &tile)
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

/*
 * Each call has its own workspace, so that other streams cannot change its result. The workspace is
 * charged to no budget: it could exceed a small one, and no product would then run.
 */
td_status td_blas_multiply(td_stream stream, const td_blas_tile &tile)
{
    td_blas &blas = *stream.gpu->blas;
    void *workspace = nullptr;
    TD_TRY(td_cuda_status(stream, td_take_from_pool(stream.gpu, blas.workspace_bytes, &workspace)));

    std::unique_lock<std::mutex> held(blas.lock);
    cublasStatus_t status = blas.set_stream(blas.handle, TD_STREAM);
    if (status == CUBLAS_STATUS_SUCCESS)
        status = blas.set_workspace(blas.handle, workspace, blas.workspace_bytes);
    if (status == CUBLAS_STATUS_SUCCESS)
        status = call_gemm(blas, tile);
    held.unlock();
    td_return_to_pool(stream.gpu, workspace, blas.workspace_bytes);

    if (status == CUBLAS_STATUS_SUCCESS)
        return TD_OK;
    if (status == CUBLAS_STATUS_ALLOC_FAILED)
        return td_cuda_status(stream, cudaErrorMemoryAllocation);
    TD_TRY(td_wait(stream));
    return td_fail(&stream.job->error, TD_DEVICE_FAILED, "cuBLAS failed on %s: %s",
                   stream.gpu->device.name, blas.describe(status));
}
