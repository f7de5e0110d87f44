/* The maps of one dtype. */

DTYPE_FUNCTIONS(DEFINE)

static void KERNEL(where)(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    TD_VECTOR_LOOP
    for (int64_t i = 0; i < count; i++) {
        T if_true = ((const T *)b)[i];
        T if_false = ((const T *)c)[i];
        ((T *)out)[i] = ((const uint8_t *)a)[i] ? if_true : if_false;
    }
}

static void KERNEL(load)(td_kernels *kernels)
{
    DTYPE_FUNCTIONS(LOAD)
    kernels->map[TD_FN_WHERE][DTYPE] = KERNEL(where);
}
