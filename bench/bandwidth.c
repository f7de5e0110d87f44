/*
 * Prints the memory bandwidth of all the CPUs, in bytes a millisecond, for each mix of reads and
 * writes. Every pass is over arrays of 64 MiB that are in no cache. The median pass counts, in
 * the best of three orders.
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
typedef int bits __attribute__((vector_size(32)));

enum { ARRAY_BYTES = 64 << 20, LENGTH = ARRAY_BYTES / sizeof(vector), ARRAYS = 12, PASSES = 21 };

enum { RUN = 1024 / sizeof(vector), MOST_STRANDS = 4 };

static volatile int sink;

/* Reading several streams at once may let one thread use more of the memory bandwidth. */
#define FOR_EACH(i, strands)                                                                       \
    _Pragma("omp for") for (long group = 0; group < LENGTH / (strands);                            \
                            group +=                                                               \
                            RUN) for (long strand = 0; strand < (strands);                         \
                                      strand++) for (long i =                                      \
                                                         strand * (LENGTH / (strands)) + group,    \
                                                     end = i + RUN;                                \
                                                     i < end; i++)

static void read_one(vector *a, long strands)
{
    bits seen = {0};
    FOR_EACH(i, strands)
        seen |= (bits)a[i];
    sink = seen[0];
}

static void write_one(vector *a, long strands)
{
    FOR_EACH(i, strands)
        STORE(a + i, (vector){1});
}

static void update(vector *a, long strands)
{
    FOR_EACH(i, strands)
        a[i] += 1;
}

static void copy(vector *a, long strands)
{
    FOR_EACH(i, strands)
        STORE(a + i, a[LENGTH + i]);
}

static void combine(vector *a, long strands)
{
    FOR_EACH(i, strands)
        STORE(a + i, a[LENGTH + i] + a[2 * LENGTH + i]);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

typedef void pass(vector *a, long strands);

static double median_seconds(pass *run, long strands, vector *memory)
{
    double seconds[PASSES];
    for (int i = 0; i < PASSES; i++) {
        double start = omp_get_wtime();
#pragma omp parallel
        run(memory + (long)(i * 3 % ARRAYS) * LENGTH, strands);
        seconds[i] = omp_get_wtime() - start;
    }
    qsort(seconds, PASSES, sizeof *seconds, compare);
    return seconds[PASSES / 2];
}

static void measure(const char *name, pass *run, int arrays_moved, vector *memory)
{
    double best = median_seconds(run, 1, memory);
    for (long strands = 2; strands <= MOST_STRANDS; strands *= 2) {
        double seconds = median_seconds(run, strands, memory);
        best = seconds < best ? seconds : best;
    }
    printf("%s %.0f\n", name, arrays_moved * (double)ARRAY_BYTES / best / 1000);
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
