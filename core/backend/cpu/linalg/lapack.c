#include "core/backend/cpu/linalg/lapack.h"

#include "core/backend/cpu/linalg/threaded_blas.h"

/* Each is for float32, and then float64. */
static td_lapack own[2], threaded[2];

static void *find(const char *name, const char **missing)
{
    void *found = td_blas_symbol(name);
    *missing = found ? *missing : name;
    return found;
}

td_status td_lapack_load(td_error *error)
{
    const char *missing = NULL;
#define FIND(name, parameters)                                                                     \
    own[0].name = (__typeof__(own->name))find("s" #name "_", &missing);                            \
    own[1].name = (__typeof__(own->name))find("d" #name "_", &missing);
    TD_BLAS_ROUTINES(FIND)
    TD_SECULAR_ROUTINES(FIND)
    TD_LAPACK_ROUTINES(FIND)
#undef FIND
    if (missing)
        return td_fail(error, TD_DEVICE_FAILED, "OpenBLAS lacks %s; it must be built with LAPACK",
                       missing);

    threaded[0] = own[0];
    threaded[1] = own[1];
#define REPLACE(name, parameters) threaded[0].name = s##name##_, threaded[1].name = d##name##_;
    TD_BLAS_ROUTINES(REPLACE)
#undef REPLACE
    return TD_OK;
}

const td_lapack *td_lapack_for(td_dtype dtype)
{
    return &own[dtype == TD_FLOAT64];
}

const td_lapack *td_threaded_lapack_for(td_dtype dtype)
{
    return &threaded[dtype == TD_FLOAT64];
}
