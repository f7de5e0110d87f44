/*
 * Scatters. Where the order of duplicates matters, the slabs are sorted by offset. A group is the
 * slabs of one offset; one thread applies them in order to a few elements, so the bits match the
 * CPU's. Integer sums and maxima do not depend on the order, and use atomics.
 *
 * A whole block loads a long group of sums, and one thread for each element does the additions. A
 * running block cannot be cancelled, so none adds more than SLABS_IN_ROUND slabs. Longer groups are
 * added in rounds, one launch each, with their unrounded sums kept in between.
 */
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/launch.cuh"
#include "core/backend/cuda/sort.cuh"
#include "core/backend/cuda/transfer.cuh"
#include "core/backend/cuda/words.cuh"

#include <algorithm>

namespace
{

constexpr int64_t LONGEST_SHORT_GROUP = 256;
constexpr int64_t SLABS_IN_ROUND = std::max<int64_t>(TD_MOST_QUEUED_WORK >> 18, 1024);

/* In passes over an element. An atomic is slowest when all go to one address. */
constexpr int64_t RUN_COST = 8, ATOMIC_COST = 128;

/* The slabs, in the order in which they are applied. A place is an index into this order. */
struct slab_order {
    const void *offsets;
    const void *slabs; /* null if they are not sorted */
    bool narrow;       /* both hold int32, not int64 */
    int64_t count;

    TD_DEVICE int64_t at(const void *numbers, int64_t place) const
    {
        return narrow ? __ldg(static_cast<const int32_t *>(numbers) + place)
                      : __ldg(static_cast<const int64_t *>(numbers) + place);
    }

    TD_DEVICE int64_t slab(int64_t place) const
    {
        return slabs ? at(slabs, place) : place;
    }

    TD_DEVICE bool has_offset(int64_t place, int64_t offset) const
    {
        return slabs && place >= 0 && place < count && at(offsets, place) == offset;
    }

    /* An exponential search. With the end known, the loop over a long group can load ahead. */
    TD_DEVICE int64_t end_of_group(int64_t place, int64_t offset) const
    {
        int64_t jump = 1;
        for (; has_offset(place + jump, offset); jump *= 2)
            place += jump;
        for (jump /= 2; jump > 0; jump /= 2)
            place += has_offset(place + jump, offset) ? jump : 0;
        return place + 1;
    }
};

/* The places [start, end). */
struct group {
    int64_t start, end;
};

/* The groups longer than LONGEST_SHORT_GROUP, in no particular order. */
struct long_groups {
    group *all;
    int64_t count;
    int64_t longest;
    uint64_t *sums; /* [group][element], between rounds */
};

/* A thread takes one run of one slab: a quad where the last dim allows, or else one element. */
struct scatter_launch {
    slab_order order;
    char *target;
    char *values;
    int64_t slab_step;  /* in the values */
    int64_t value_step; /* between the elements of a quad, which are neighbours in the target */
    td_radix runs;
    td_walk walk; /* of a slab, in the target and in the values */
};

template <typename Element, int RUN> struct run {
    Element at[RUN];

    static TD_DEVICE bool is_vector(Element *first, int64_t step)
    {
        return RUN == TD_QUAD && step == 1 && (uintptr_t)first % alignof(td_quad<Element>) == 0;
    }

    TD_DEVICE run(Element *first, int64_t step)
    {
        if (is_vector(first, step)) {
            td_quad<Element> quad = td_quad_at(first);
#pragma unroll
            for (int i = 0; i < RUN; i++)
                at[i] = quad.at[i];
        } else {
#pragma unroll
            for (int i = 0; i < RUN; i++)
                at[i] = first[i * step];
        }
    }

    TD_DEVICE void store(Element *first) const
    {
        if (is_vector(first, 1)) {
            td_quad_at(first) = {{at[0], at[1 % RUN], at[2 % RUN], at[3 % RUN]}};
        } else {
#pragma unroll
            for (int i = 0; i < RUN; i++)
                first[i] = at[i];
        }
    }
};

/* One thread's part of the work: the run that starts at `element` of the slab at `place`. */
template <typename Element> struct slab_run {
    int64_t place;
    int64_t offset;
    Element *target;
    Element *values; /* in slab 0 */

    TD_DEVICE slab_run(const scatter_launch &work, int64_t its_place, int64_t element)
        : place(its_place)
    {
        td_walk_place start = work.walk.locate(element);
        offset = work.order.at(work.order.offsets, place);
        target = reinterpret_cast<Element *>(td_global(work.target)) + start.offset + offset;
        values = reinterpret_cast<Element *>(td_global(work.values)) + start.other;
    }

    /* For a launch with one thread for each run of each slab. */
    static TD_DEVICE slab_run of_thread(const scatter_launch &work, int64_t thread, int run_length)
    {
        int64_t element = work.runs.split(&thread) * run_length;
        return {work, thread, element};
    }

    TD_DEVICE Element *values_at(const scatter_launch &work, int64_t at) const
    {
        return values + work.order.slab(at) * work.slab_step;
    }
};

template <typename Element, int RUN> struct set_last {
    scatter_launch work;

    TD_DEVICE void operator()(int64_t thread) const
    {
        auto own = slab_run<Element>::of_thread(work, thread, RUN);
        if (!work.order.has_offset(own.place + 1, own.offset))
            run<Element, RUN>(own.values_at(work, own.place), work.value_step).store(own.target);
    }
};

/* Short and long groups are both summed in the dtype that `widen` gives, and rounded once. */
template <typename Element, int RUN, auto widen, auto narrow> struct add_short_groups {
    scatter_launch work;

    TD_DEVICE void operator()(int64_t thread) const
    {
        auto own = slab_run<Element>::of_thread(work, thread, RUN);
        if (work.order.has_offset(own.place - 1, own.offset))
            return;
        int64_t end = work.order.end_of_group(own.place, own.offset);
        if (end - own.place > LONGEST_SHORT_GROUP)
            return;

        run<Element, RUN> target(own.target, 1);
        decltype(widen(0)) sums[RUN];
#pragma unroll
        for (int i = 0; i < RUN; i++)
            sums[i] = widen(target.at[i]);
#pragma unroll(RUN == 1 ? 8 : 1)
        for (int64_t place = own.place; place < end; place++) {
            run<Element, RUN> values(own.values_at(work, place), work.value_step);
#pragma unroll
            for (int i = 0; i < RUN; i++)
                sums[i] += widen(values.at[i]);
        }
#pragma unroll
        for (int i = 0; i < RUN; i++)
            target.at[i] = narrow(sums[i]);
        target.store(own.target);
    }
};

/* A block takes one round of one strip of neighbouring elements of a long group's slabs. */
struct round_work {
    static constexpr int THREADS = 256, LOADS_EACH = 8, MOST_STRIP_BITS = 3;

    scatter_launch scatter;
    long_groups groups;
    int64_t slab_size;
    int strip_bits;
    td_radix strips;
    int64_t done; /* how many slabs of each group earlier rounds have added */
};

/* Adds the slabs [first, end) to `sum`, in the first 2^strip_bits threads of the block. */
template <auto widen, typename Element, typename Sum>
TD_DEVICE void add_tiles(const round_work &work, const slab_run<Element> &own, int64_t first,
                         int64_t end, Sum *sum)
{
    constexpr int THREADS = round_work::THREADS, LOADS_EACH = round_work::LOADS_EACH;
    __shared__ Sum terms[LOADS_EACH * THREADS];
    int in_load = THREADS >> work.strip_bits, waiting = 0;

    /* Loads the next tile while adding the current one. */
    for (int64_t tile = first; tile < end || waiting > 0; tile += LOADS_EACH * in_load) {
        Element loaded[LOADS_EACH];
#pragma unroll
        for (int i = 0; i < LOADS_EACH; i++) {
            int64_t place = tile + i * in_load + (threadIdx.x >> work.strip_bits);
            loaded[i] = *own.values_at(work.scatter, td_lesser(place, end - 1));
        }
        if (threadIdx.x >> work.strip_bits == 0) {
#pragma unroll 16
            for (int slab = 0; slab < waiting; slab++)
                *sum += terms[(slab << work.strip_bits) + threadIdx.x];
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < LOADS_EACH; i++)
            terms[i * THREADS + threadIdx.x] = widen(loaded[i]);
        waiting = (int)td_lesser<int64_t>(end - tile, LOADS_EACH * in_load);
        __syncthreads();
    }
}

template <typename Element, auto widen, auto narrow>
__global__ void __launch_bounds__(round_work::THREADS)
    add_round(const __grid_constant__ round_work work, int64_t first_block)
{
    using Sum = decltype(widen(0));
    static_assert(sizeof(Sum) == sizeof *long_groups::sums);
    int64_t number = first_block + blockIdx.x;
    int64_t element =
        (work.strips.split(&number) << work.strip_bits) + threadIdx.x % (1U << work.strip_bits);
    group whole = td_global(work.groups.all)[number];
    int64_t first = whole.start + work.done, end = td_lesser(whole.end, first + SLABS_IN_ROUND);
    if (first >= end)
        return;

    slab_run<Element> own(work.scatter, whole.start, td_lesser(element, work.slab_size - 1));
    bool adds = threadIdx.x >> work.strip_bits == 0 && element < work.slab_size;
    Sum *kept = reinterpret_cast<Sum *>(work.groups.sums) + number * work.slab_size + element;
    Sum sum = !adds ? 0 : work.done > 0 ? *kept : widen(*own.target);
    add_tiles<widen>(work, own, first, end, &sum);
    if (adds && end == whole.end)
        *own.target = narrow(sum);
    else if (adds)
        *kept = sum;
}

/* `Element` must be one of the exact types that CUDA's atomic functions take. */
template <typename Element> struct apply_atomically {
    scatter_launch work;

    TD_DEVICE void operator()(int64_t thread) const
    {
        auto own = slab_run<Element>::of_thread(work, thread, 1);
        if constexpr (std::is_signed_v<Element>)
            atomicMax(own.target, *own.values_at(work, own.place));
        else
            atomicAdd(own.target, *own.values_at(work, own.place));
    }
};

/* Launching. */

template <typename Kernel>
td_status launch(td_stream stream, const scatter_launch &work, int64_t cost = RUN_COST)
{
    return td_for_each(stream, work.order.count * work.runs.size, Kernel{work}, cost);
}

struct group_totals {
    unsigned long long count, longest; /* the type that CUDA's atomic functions take */
};

/* Waits for the GPU, unless there are too few slabs for any group to be long. */
td_status find_long_groups(td_stream stream, slab_order order, td_scratch &scratch,
                           long_groups *found)
{
    if (order.count <= LONGEST_SHORT_GROUP)
        return TD_OK;
    group_totals total, *so_far = nullptr;
    group *all = nullptr;
    TD_TRY(scratch.take(1, &so_far));
    TD_TRY(scratch.take(order.count / LONGEST_SHORT_GROUP, &all));
    TD_TRY(td_cuda_status(stream, cudaMemsetAsync(so_far, 0, sizeof total, TD_STREAM)));
    TD_TRY(td_for_each(stream, order.count - LONGEST_SHORT_GROUP, [=] __device__(int64_t place) {
        int64_t offset = order.at(order.offsets, place);
        if (order.has_offset(place - 1, offset) ||
            !order.has_offset(place + LONGEST_SHORT_GROUP, offset))
            return;
        int64_t end = order.end_of_group(place, offset);
        td_global(all)[atomicAdd(&so_far->count, 1ULL)] = {place, end};
        atomicMax(&so_far->longest, (unsigned long long)(end - place));
    }));
    td_download totals = {&total, so_far, sizeof total};
    TD_TRY(td_download_all(stream, &totals, 1));
    *found = {all, (int64_t)total.count, (int64_t)total.longest};
    return TD_OK;
}

template <typename Element, int RUN, auto widen, auto narrow>
td_status add_groups(td_stream stream, const scatter_launch &work)
{
    round_work round = {work, {}, work.runs.size * RUN};
    round.strip_bits = (int)td_min(td_bits_below(round.slab_size), round_work::MOST_STRIP_BITS);
    round.strips = td_radix(td_ceil_div(round.slab_size, 1 << round.strip_bits));
    long_groups &groups = round.groups;
    td_scratch scratch(stream);
    TD_TRY(find_long_groups(stream, work.order, scratch, &groups));
    if (groups.count > 0)
        TD_TRY(scratch.take(groups.count * round.slab_size, &groups.sums));

    TD_TRY((launch<add_short_groups<Element, RUN, widen, narrow>>(stream, work)));
    td_launch_grid grid = {groups.count * round.strips.size * round_work::THREADS,
                           td_ceil_div(td_min(groups.longest, SLABS_IN_ROUND), 16),
                           round_work::THREADS};
    for (; round.done < groups.longest; round.done += SLABS_IN_ROUND)
        TD_TRY(td_launch(stream, add_round<Element, widen, narrow>, grid, round));
    return TD_OK;
}

template <int RUN> td_status set(td_stream stream, const scatter_launch &work, td_dtype dtype)
{
    switch (td_dtype_size(dtype)) {
    case 1: return launch<set_last<uint8_t, RUN>>(stream, work);
    case 2: return launch<set_last<uint16_t, RUN>>(stream, work);
    case 4: return launch<set_last<uint32_t, RUN>>(stream, work);
    default: return launch<set_last<uint64_t, RUN>>(stream, work);
    }
}

template <int RUN> td_status add(td_stream stream, const scatter_launch &work, td_dtype dtype)
{
#define ADD(type, suffix, wide)                                                                    \
    add_groups<type, RUN, td_to_##wide##_##suffix, td_to_##suffix##_##wide>(stream, work)
    switch (dtype) {
    case TD_FLOAT16: return ADD(uint16_t, f16, f64);
    case TD_BFLOAT16: return ADD(uint16_t, bf16, f64);
    case TD_FLOAT32: return ADD(float, f32, f64);
    case TD_FLOAT64: return ADD(double, f64, f64);
    case TD_BOOL: return ADD(uint8_t, b8, u64);
    default: return td_dtype_size(dtype) == 1 ? ADD(uint8_t, u8, u64) : ADD(uint16_t, u16, u64);
    }
#undef ADD
}

bool is_atomic(const td_scatter *scatter)
{
    td_dtype dtype = scatter->target.dtype;
    return scatter->mode == TD_SCATTER_MAX ||
           (scatter->mode == TD_SCATTER_ADD && !td_dtype_is_float(dtype) &&
            td_dtype_size(dtype) >= 4);
}

td_status combine_atomically(td_stream stream, const scatter_launch &work,
                             const td_scatter *scatter)
{
    bool wide = td_dtype_size(scatter->target.dtype) == 8;
    if (scatter->mode == TD_SCATTER_MAX)
        return wide ? launch<apply_atomically<long long>>(stream, work, ATOMIC_COST)
                    : launch<apply_atomically<int>>(stream, work, ATOMIC_COST);
    return wide ? launch<apply_atomically<unsigned long long>>(stream, work, ATOMIC_COST)
                : launch<apply_atomically<unsigned>>(stream, work, ATOMIC_COST);
}

td_status apply(td_stream stream, const td_scatter *scatter, slab_order order)
{
    const td_layout &values = scatter->values.layout;
    td_layout target_slab = scatter->target.layout;
    td_layout value_slab = {};
    for (int d = 1; d < values.shape.rank; d++)
        td_layout_append(&value_slab, values.shape.dims[d], values.strides[d]);
    td_layout_merge(&target_slab, &value_slab);

    int last = target_slab.shape.rank - 1;
    bool in_quads = !is_atomic(scatter) && target_slab.strides[last] == 1 &&
                    target_slab.shape.dims[last] % TD_QUAD == 0;
    scatter_launch work = {order,
                           td_start_of(scatter->target),
                           td_start_of(scatter->values),
                           values.strides[0],
                           value_slab.strides[last],
                           td_radix(td_shape_count(&target_slab.shape) / (in_quads ? TD_QUAD : 1)),
                           td_walk_of(target_slab, value_slab)};
    if (is_atomic(scatter))
        return combine_atomically(stream, work, scatter);
    if (scatter->mode == TD_SCATTER_ADD)
        return (in_quads ? add<TD_QUAD> : add<1>)(stream, work, scatter->target.dtype);
    return (in_quads ? set<TD_QUAD> : set<1>)(stream, work, scatter->target.dtype);
}

template <typename Key> td_status sort_and_apply(td_stream stream, const td_scatter *scatter)
{
    td_scratch scratch(stream);
    td_pairs<Key> pairs;
    TD_TRY(pairs.take(scratch, scatter->count));
    const int64_t *offsets = scatter->offsets;
    TD_TRY(td_for_each(stream, pairs.count, [=] __device__(int64_t slab) {
        pairs.keys[slab] = (Key)td_global(offsets)[slab];
        pairs.positions[slab] = (Key)slab;
    }));
    TD_TRY(td_sort_pairs(stream, &pairs, (int)td_max(td_bits_below(scatter->extent), 1)));
    return apply(stream, scatter, {pairs.keys, pairs.positions, sizeof(Key) == 4, pairs.count});
}

} // namespace

td_status td_cuda_scatter(td_stream stream, const td_scatter *scatter)
{
    bool duplicates_agree =
        scatter->mode == TD_SCATTER_RESTORE ||
        (scatter->mode == TD_SCATTER_SET && scatter->values.layout.strides[0] == 0);
    if (duplicates_agree || scatter->count == 1 || is_atomic(scatter))
        return apply(stream, scatter, {scatter->offsets, nullptr, false, scatter->count});
    bool narrow = td_max(scatter->extent, scatter->count) <= INT32_MAX;
    return (narrow ? sort_and_apply<int32_t> : sort_and_apply<int64_t>)(stream, scatter);
}
