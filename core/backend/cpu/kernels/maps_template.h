/* The maps of one dtype. */

#if IS_HALF
#define FUNCTIONS(X)
#elif IS_BOOL
#define FUNCTIONS(X) TD_COMMON_FUNCTIONS(X) TD_BIT_FUNCTIONS(X)
#elif IS_FLOAT
#define FUNCTIONS(X)                                                                               \
    TD_COMMON_FUNCTIONS(X) TD_NUMBER_FUNCTIONS(X) TD_FLOAT_FUNCTIONS(X) TD_ACTIVATION_FUNCTIONS(X)
#elif IS_UNSIGNED && BITS == 64
#define FUNCTIONS(X)                                                                               \
    TD_COMMON_FUNCTIONS(X) TD_NUMBER_FUNCTIONS(X) TD_BIT_FUNCTIONS(X) TD_RANDOM_FUNCTIONS(X)
#else
#define FUNCTIONS(X) TD_COMMON_FUNCTIONS(X) TD_NUMBER_FUNCTIONS(X) TD_BIT_FUNCTIONS(X)
#endif

FUNCTIONS(DEFINE)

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
    FUNCTIONS(LOAD)
    kernels->map[TD_FN_WHERE][DTYPE] = KERNEL(where);
}

#undef FUNCTIONS
