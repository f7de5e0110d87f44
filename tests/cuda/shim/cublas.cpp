/* cuBLAS's batched product as NVIDIA documents it: column-major, and strict about its arguments. */
#include "cublas_v2.h"

#include "core/tensor/half.h"

#include <cstdlib>
#include <dlfcn.h>

using emulator::insist;

struct emulated_cublas {
    char *workspace;
    size_t workspace_size;
};

namespace
{

struct matrices {
    const void *data;
    cudaDataType type;
    cublasOperation_t operation;
    int64_t leading;
    int64_t stride;

    void check(int rows, int columns) const
    {
        insist(__isGlobal(data) && leading >= (operation == CUBLAS_OP_N ? rows : columns) &&
                   stride >= 0,
               "cuBLAS cannot take an operand");
    }

    int64_t offset_of(int64_t batch, int64_t row, int64_t column) const
    {
        return batch * stride +
               (operation == CUBLAS_OP_N ? row + column * leading : column + row * leading);
    }

    double at(int64_t batch, int64_t row, int64_t column) const
    {
        int64_t offset = offset_of(batch, row, column);
        switch (type) {
        case CUDA_R_16F: return td_f16_to_f32(static_cast<const uint16_t *>(data)[offset]);
        case CUDA_R_16BF: return td_bf16_to_f32(static_cast<const uint16_t *>(data)[offset]);
        case CUDA_R_32F: return static_cast<const float *>(data)[offset];
        default: return static_cast<const double *>(data)[offset];
        }
    }
};

/* c = alpha × a × b + beta × c, where a is m × k and b is k × n. */
struct product {
    matrices a, b, c;
    int64_t m, n, k, count;
    double alpha, beta;

    void compute(void *out) const
    {
        for (int64_t i = 0; i < count * m * n; i++) {
            int64_t batch = i / m / n, row = i % m, column = i / m % n;
            double sum = 0;
            for (int64_t depth = 0; depth < k; depth++)
                sum += a.at(batch, row, depth) * b.at(batch, depth, column);
            sum = alpha * sum + (beta == 0 ? 0 : beta * c.at(batch, row, column));
            if (c.type == CUDA_R_32F)
                static_cast<float *>(out)[c.offset_of(batch, row, column)] = (float)sum;
            else
                static_cast<double *>(out)[c.offset_of(batch, row, column)] = sum;
        }
    }
};

cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t a_operation,
                    cublasOperation_t b_operation, int m, int n, int k, const void *alpha,
                    const void *a, cudaDataType a_type, int lda, long long a_stride, const void *b,
                    cudaDataType b_type, int ldb, long long b_stride, const void *beta, void *c,
                    cudaDataType c_type, int ldc, long long c_stride, int count,
                    cublasComputeType_t compute_type, cublasGemmAlgo_t)
{
    bool wide = compute_type == CUBLAS_COMPUTE_64F;
    auto factor = [wide](const void *at) {
        return wide ? *static_cast<const double *>(at) : *static_cast<const float *>(at);
    };
    product work = {{a, a_type, a_operation, lda, a_stride},
                    {b, b_type, b_operation, ldb, b_stride},
                    {c, c_type, CUBLAS_OP_N, ldc, c_stride},
                    m,
                    n,
                    k,
                    count,
                    factor(alpha),
                    factor(beta)};
    work.a.check(m, k);
    work.b.check(k, n);
    work.c.check(m, n);
    insist(a_type == b_type && (a_type == CUDA_R_64F) == wide &&
               c_type == (wide ? CUDA_R_64F : CUDA_R_32F),
           "cuBLAS cannot take these dtypes");
    insist(handle->workspace, "streams would share cuBLAS's own workspace");

    emulator::trace("gemm %d %zu\n", k, handle->workspace_size);
    cudaError_t queued = emulator::enqueue([work, c, state = *handle] {
        state.workspace[0] = state.workspace[state.workspace_size - 1] = 1;
        work.compute(c);
    });
    return queued == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_FAILED;
}

const emulator::symbols functions = {
    {"cublasGetStatusString", (void *)cublasGetStatusString},
    {"cublasCreate_v2", (void *)cublasCreate_v2},
    {"cublasDestroy_v2", (void *)cublasDestroy_v2},
    {"cublasSetStream_v2", (void *)cublasSetStream_v2},
    {"cublasSetWorkspace_v2", (void *)cublasSetWorkspace_v2},
    {"cublasGemmStridedBatchedEx", (void *)gemm},
};

} // namespace

const char *cublasGetStatusString(cublasStatus_t)
{
    return "an emulated fault";
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    *handle = new emulated_cublas{};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

/* Like the real function, this resets the workspace. */
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t)
{
    *handle = {};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t size)
{
    insist(__isGlobal(workspace) && (uintptr_t)workspace % 256 == 0, "a workspace is misplaced");
    *handle = {static_cast<char *>(workspace), size};
    return CUBLAS_STATUS_SUCCESS;
}

const emulator::symbols *emulator::cublas()
{
    return getenv("EMULATOR_NO_CUBLAS") ? nullptr : &functions;
}
