/* The casts from one dtype. */

TD_DTYPES(DEFINE)

static void KERNEL(load)(td_kernels *kernels)
{
    TD_DTYPES(LOAD)
}
