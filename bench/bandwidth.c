/*
 * Prints the memory bandwidth of all the CPUs, in bytes a millisecond, for each mix of reads and
 * writes. Every pass is over arrays of 64 MiB that are in no cache, and the median counts.
 */
#define _GNU_SOURCE
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __AVX__
#include <immintrin.h>
#define STORE(place, value) _mm256_stream_ps((float *)(place), value)
#else
#define STORE(place, value) (*(place) = (value))
#endif

typedef float vector __attribute__((vector_size(32)));

enum { ARRAY_BYTES = 64 << 20, LENGTH = ARRAY_BYTES / sizeof(vector), ARRAYS = 12, PASSES = 21 };

static volatile float sink;

static void read_one(vector *a)
{
#pragma omp parallel
    {
        vector sums[4] = {0};
#pragma omp for
        for (long i = 0; i < LENGTH; i += 4) {
            for (int lane = 0; lane < 4; lane++)
                sums[lane] += a[i + lane];
        }
        sink = (sums[0] + sums[1] + sums[2] + sums[3])[0];
    }
}

static void write_one(vector *a)
{
#pragma omp parallel for
    for (long i = 0; i < LENGTH; i++)
        STORE(a + i, (vector){1});
}

static void update(vector *a)
{
#pragma omp parallel for
    for (long i = 0; i < LENGTH; i++)
        a[i] += 1;
}

static void copy(vector *a)
{
#pragma omp parallel for
    for (long i = 0; i < LENGTH; i++)
        STORE(a + i, a[LENGTH + i]);
}

static void combine(vector *a)
{
#pragma omp parallel for
    for (long i = 0; i < LENGTH; i++)
        STORE(a + i, a[LENGTH + i] + a[2 * LENGTH + i]);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const char *name, void (*pass)(vector *), int arrays_moved, vector *memory)
{
    double seconds[PASSES];
    for (int i = 0; i < PASSES; i++) {
        double start = omp_get_wtime();
        pass(memory + (long)(i * 3 % ARRAYS) * LENGTH);
        seconds[i] = omp_get_wtime() - start;
    }
    qsort(seconds, PASSES, sizeof *seconds, compare);
    printf("%s %.0f\n", name, arrays_moved * (double)ARRAY_BYTES / seconds[PASSES / 2] / 1000);
}

int main(void)
{
    size_t size = (size_t)ARRAYS * ARRAY_BYTES;
    vector *memory = aligned_alloc(2 << 20, size);
    if (!memory)
        return EXIT_FAILURE;
    madvise(memory, size, MADV_HUGEPAGE);
    memset(memory, 0x3F, size);

    measure("read", read_one, 1, memory);
    measure("write", write_one, 1, memory);
    measure("update", update, 2, memory);
    measure("copy", copy, 2, memory);
    measure("combine", combine, 3, memory);
    return EXIT_SUCCESS;
}
