/*
 * Scatters. Where the order of duplicates matters, the slabs are sorted by shift, and one thread
 * applies a whole group to its few elements, in order; so the bits are the CPU's. Integer sums and
 * maxima do not depend on the order, and use atomics.
 */
#include "core/cuda/arithmetic.cuh"
#include "core/cuda/engines.cuh"
#include "core/cuda/libraries.cuh"

namespace
{

/* The slabs in the order in which they are taken. */
struct slab_order {
    const void *shifts;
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

    TD_DEVICE bool has_shift(int64_t place, int64_t shift) const
    {
        return slabs && place >= 0 && place < count && at(shifts, place) == shift;
    }

    /* Found by doubling and halving, so that a long group's loads need not wait for each other. */
    TD_DEVICE int64_t end_of_group(int64_t place, int64_t shift) const
    {
        int64_t jump = 1;
        for (; has_shift(place + jump, shift); jump *= 2)
            place += jump;
        for (jump /= 2; jump > 0; jump /= 2)
            place += has_shift(place + jump, shift) ? jump : 0;
        return place + 1;
    }
};

/* A thread takes one run of one slab: a quad where the last dim allows, or else one element. */
struct scatter_work {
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

/* One thread's part of the work. */
template <typename Element> struct share {
    int64_t place;
    int64_t shift;
    Element *target;
    Element *values; /* in slab 0 */

    TD_DEVICE share(const scatter_work &work, int64_t thread, int run_length) : place(thread)
    {
        td_place start = work.walk.locate(work.runs.split(&place) * run_length);
        shift = work.order.at(work.order.shifts, place);
        target = reinterpret_cast<Element *>(td_global(work.target)) + start.offset + shift;
        values = reinterpret_cast<Element *>(td_global(work.values)) + start.other;
    }

    TD_DEVICE Element *values_at(const scatter_work &work, int64_t at) const
    {
        return values + work.order.slab(at) * work.slab_step;
    }
};

template <typename Element, int RUN> struct set_last {
    scatter_work work;

    TD_DEVICE void operator()(int64_t thread) const
    {
        share<Element> own(work, thread, RUN);
        if (!work.order.has_shift(own.place + 1, own.shift))
            run<Element, RUN>(own.values_at(work, own.place), work.value_step).store(own.target);
    }
};

/* Sums in the dtype that `widen` gives, and rounds once. */
template <typename Element, int RUN, auto widen, auto narrow> struct add_in_order {
    scatter_work work;

    TD_DEVICE void operator()(int64_t thread) const
    {
        share<Element> own(work, thread, RUN);
        if (work.order.has_shift(own.place - 1, own.shift))
            return;
        run<Element, RUN> target(own.target, 1);
        int64_t end = work.order.end_of_group(own.place, own.shift);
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

/* `Element` is spelled as the atomic functions spell it. */
template <typename Element> struct apply_atomically {
    scatter_work work;

    TD_DEVICE void operator()(int64_t thread) const
    {
        share<Element> own(work, thread, 1);
        if constexpr (std::is_signed_v<Element>)
            atomicMax(own.target, *own.values_at(work, own.place));
        else
            atomicAdd(own.target, *own.values_at(work, own.place));
    }
};

/* Launching. */

template <typename Kernel> td_status launch(td_queue queue, const scatter_work &work)
{
    const int64_t work_each = 8;
    return td_for_each(queue, work.order.count * work.runs.size, Kernel{work}, work_each);
}

template <int RUN> td_status set(td_queue queue, const scatter_work &work, td_dtype dtype)
{
    switch (td_dtype_size(dtype)) {
    case 1: return launch<set_last<uint8_t, RUN>>(queue, work);
    case 2: return launch<set_last<uint16_t, RUN>>(queue, work);
    case 4: return launch<set_last<uint32_t, RUN>>(queue, work);
    default: return launch<set_last<uint64_t, RUN>>(queue, work);
    }
}

template <int RUN> td_status add(td_queue queue, const scatter_work &work, td_dtype dtype)
{
#define ADD(type, suffix, wide)                                                                    \
    launch<add_in_order<type, RUN, td_to_##wide##_##suffix, td_to_##suffix##_##wide>>(queue, work)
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

td_status combine_atomically(td_queue queue, const scatter_work &work, const td_scatter *scatter)
{
    bool wide = td_dtype_size(scatter->target.dtype) == 8;
    if (scatter->mode == TD_SCATTER_MAX)
        return wide ? launch<apply_atomically<long long>>(queue, work)
                    : launch<apply_atomically<int>>(queue, work);
    return wide ? launch<apply_atomically<unsigned long long>>(queue, work)
                : launch<apply_atomically<unsigned>>(queue, work);
}

td_status apply(td_queue queue, const td_scatter *scatter, slab_order order)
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
    scatter_work work = {order,
                         td_start_of(scatter->target),
                         td_start_of(scatter->values),
                         values.strides[0],
                         value_slab.strides[last],
                         td_radix(td_shape_count(&target_slab.shape) / (in_quads ? TD_QUAD : 1)),
                         td_walk(target_slab, value_slab)};
    if (is_atomic(scatter))
        return combine_atomically(queue, work, scatter);
    if (scatter->mode == TD_SCATTER_ADD)
        return (in_quads ? add<TD_QUAD> : add<1>)(queue, work, scatter->target.dtype);
    return (in_quads ? set<TD_QUAD> : set<1>)(queue, work, scatter->target.dtype);
}

template <typename Key> td_status sort_and_apply(td_queue queue, const td_scatter *scatter)
{
    td_scratch scratch(queue);
    td_pairs<Key> pairs;
    TD_TRY(pairs.take(scratch, scatter->count));
    const int64_t *shifts = scatter->shifts;
    TD_TRY(td_for_each(queue, pairs.count, [=] __device__(int64_t slab) {
        pairs.keys[slab] = (Key)td_global(shifts)[slab];
        pairs.positions[slab] = (Key)slab;
    }));
    TD_TRY(td_sort_pairs(queue, &pairs, (int)td_max(td_bits_below(scatter->extent), 1)));
    return apply(queue, scatter, {pairs.keys, pairs.positions, sizeof(Key) == 4, pairs.count});
}

} // namespace

td_status td_cuda_scatter(td_queue queue, const td_scatter *scatter)
{
    bool duplicates_agree =
        scatter->mode == TD_SCATTER_RESTORE ||
        (scatter->mode == TD_SCATTER_SET && scatter->values.layout.strides[0] == 0);
    if (duplicates_agree || scatter->count == 1 || is_atomic(scatter))
        return apply(queue, scatter, {scatter->shifts, nullptr, false, scatter->count});
    bool narrow = td_max(scatter->extent, scatter->count) <= INT32_MAX;
    return (narrow ? sort_and_apply<int32_t> : sort_and_apply<int64_t>)(queue, scatter);
}
