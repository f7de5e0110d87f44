/*
 * The values that the interpreter holds, and moving them to and from memory.
 *
 * A thread holds 64 bytes of words in registers: sixteen of 32 bits, or eight of 64, in quads. An
 * element lies in the low bits of its word. An integer narrower than 32 bits is extended to 32.
 */
#pragma once

#include "core/backend/cuda/kernels/span.cuh"
#include "core/backend/cuda/kernels/walk.cuh"

#include <type_traits>

template <typename Element>
struct alignas(sizeof(Element) < 4 ? TD_QUAD * sizeof(Element) : 16) td_quad {
    Element at[TD_QUAD];
};

template <typename Word> using td_words = td_values<Word, TD_QUAD, 64 / TD_QUAD / sizeof(Word)>;

/*
 * A span, with what every load needs precomputed. An absent lane loads some element that is
 * present, so that computing on it is harmless.
 */
struct td_quads {
    int64_t first;
    int64_t step;
    unsigned present; /* a bit for each lane; bit 0 is set if any is */
    bool full;        /* all are present, and each quad starts at a multiple of four */

    TD_DEVICE bool has(int lane) const
    {
        return present >> lane & 1;
    }

    TD_DEVICE int64_t position(int lane) const
    {
        return first + lane / TD_QUAD * step + lane % TD_QUAD;
    }

    TD_DEVICE int64_t safe_position(int lane) const
    {
        return lane > 0 && has(lane) ? position(lane) : first;
    }

    /* Whether each quad is absent, or whole and starts at a multiple of four. */
    TD_DEVICE bool in_whole_quads() const
    {
        return (present & 0x1111U) * 0xFU == present && ((first | step) & (TD_QUAD - 1)) == 0;
    }
};

template <typename Word> TD_DEVICE td_quads td_quads_of(const td_span &span)
{
    constexpr int QUADS = td_words<Word>::DEPTH;
    if (span.is_full(TD_QUAD, QUADS))
        return {span.first, span.step, (1U << td_words<Word>::COUNT) - 1,
                ((span.first | span.step) & (TD_QUAD - 1)) == 0};
    unsigned present = 0;
#pragma unroll
    for (int q = 0; q < QUADS; q++)
        present |= ((1U << span.present(q)) - 1) << q * TD_QUAD;
    return {span.first, span.step, present, false};
}

/* Finds the offsets of lanes first, first + stride, …. A gather loads all before it uses any. */
template <int COUNT>
TD_DEVICE void td_locate(const td_access &access, const td_quads &span, int first, int stride,
                         int64_t (&offsets)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        offsets[i] = span.safe_position(first + i * stride);
    if (access.flat)
        return;

    int64_t gathered[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        td_walk_place place = access.walk.locate(offsets[i]);
        offsets[i] = place.offset;
        gathered[i] = access.offsets ? td_global(access.offsets)[place.other] : 0;
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        offsets[i] += gathered[i];
}

/* Finds each quad's offset. Returns false if the elements must be moved one at a time. */
template <int QUADS>
TD_DEVICE bool td_locate_quads(const td_access &access, const td_quads &span,
                               int64_t (&offsets)[QUADS])
{
    unsigned misalignment = td_lesser(TD_QUAD * access.size, 16) - 1;
    auto is_aligned = [&](int64_t offset) {
        unsigned address = (unsigned)(uintptr_t)access.data + (unsigned)offset * access.size;
        return (access.form == TD_FORM_REPEATED) | ((address & misalignment) == 0);
    };
    if (access.form == TD_FORM_SCATTERED)
        return false;

    /* The usual case: all the quads lie in one row, so their offsets follow from the first. */
    if (span.full &&
        (access.flat || access.walk.stays_in_row(span.first, (QUADS - 1) * span.step + 1))) {
        int64_t start[1];
        td_locate(access, span, 0, 0, start);
        int64_t step = access.form == TD_FORM_REPEATED ? 0 : span.step;
#pragma unroll
        for (int q = 0; q < QUADS; q++)
            offsets[q] = start[0] + q * step;
        return is_aligned(start[0]);
    }
    bool usable = span.in_whole_quads();
    if (usable) {
        td_locate(access, span, 0, TD_QUAD, offsets);
#pragma unroll
        for (int q = 0; q < QUADS; q++)
            usable &= is_aligned(offsets[q]);
    }
    return usable;
}

/* Calls `move` with the data as a pointer to unsigned integers of the elements' size. */
template <typename Word, typename Move>
TD_DEVICE void td_with_elements(const td_access &access, Move move)
{
    char *data = td_global(access.data);
    if (access.size == sizeof(Word))
        move(reinterpret_cast<Word *>(data));
    else if (sizeof(Word) > 4 && access.size == 4)
        move(reinterpret_cast<uint32_t *>(data));
    else if (access.size == 2)
        move(reinterpret_cast<uint16_t *>(data));
    else
        move(reinterpret_cast<uint8_t *>(data));
}

template <typename Element> TD_DEVICE td_quad<Element> &td_quad_at(Element *first)
{
    return *reinterpret_cast<td_quad<Element> *>(first);
}

template <typename Word, int QUADS>
TD_DEVICE void td_load_quads(const td_access &source, const int64_t (&offsets)[QUADS],
                             td_words<Word> &words)
{
    td_with_elements<Word>(source, [&](auto *elements) {
        if (source.form == TD_FORM_REPEATED) {
#pragma unroll
            for (int i = 0; i < QUADS * TD_QUAD; i++)
                words.at[i] = elements[offsets[i / TD_QUAD]];
            return;
        }
#pragma unroll
        for (int q = 0; q < QUADS; q++) {
            auto quad = td_quad_at(elements + offsets[q]);
#pragma unroll
            for (int i = 0; i < TD_QUAD; i++)
                words.at[q * TD_QUAD + i] = quad.at[i];
        }
    });
}

template <typename Word>
TD_DEVICE void td_load_singly(const td_access &source, const td_quads &span, td_words<Word> &words)
{
#pragma unroll
    for (int first = 0; first < td_words<Word>::COUNT; first += TD_QUAD) {
        if (first > 0 && !span.has(first)) {
#pragma unroll
            for (int i = 0; i < TD_QUAD; i++)
                words.at[first + i] = words.at[0];
            continue;
        }
        int64_t offsets[TD_QUAD];
        td_locate(source, span, first, 1, offsets);
        td_with_elements<Word>(source, [&](auto *elements) {
#pragma unroll
            for (int i = 0; i < TD_QUAD; i++)
                words.at[first + i] = elements[offsets[i]];
        });
    }
}

template <typename Word>
TD_DEVICE void td_load(const td_access &source, const td_quads &span, td_words<Word> &words)
{
    int64_t offsets[td_words<Word>::DEPTH];
    if (td_locate_quads(source, span, offsets))
        td_load_quads(source, offsets, words);
    else
        td_load_singly(source, span, words);

    if (source.sign_shift) {
#pragma unroll
        for (Word &word : words.at)
            word = (uint32_t)((int32_t)((uint32_t)word << source.sign_shift) >> source.sign_shift);
    }
}

template <typename Word, int QUADS>
TD_DEVICE void td_store_quads(const td_access &out, const td_quads &span,
                              const int64_t (&offsets)[QUADS], const td_words<Word> &words)
{
    td_with_elements<Word>(out, [&](auto *elements) {
#pragma unroll
        for (int q = 0; q < QUADS; q++) {
            td_quad<std::remove_pointer_t<decltype(elements)>> quad;
#pragma unroll
            for (int i = 0; i < TD_QUAD; i++)
                quad.at[i] = words.at[q * TD_QUAD + i];
            if (span.has(q * TD_QUAD))
                td_quad_at(elements + offsets[q]) = quad;
        }
    });
}

template <typename Word>
TD_DEVICE void td_store(const td_access &out, const td_quads &span, const td_words<Word> &words)
{
    int64_t quad_offsets[td_words<Word>::DEPTH];
    if (out.form == TD_FORM_CONTIGUOUS && td_locate_quads(out, span, quad_offsets)) {
        td_store_quads(out, span, quad_offsets, words);
        return;
    }
#pragma unroll
    for (int first = 0; first < td_words<Word>::COUNT; first += TD_QUAD) {
        if (!span.has(first))
            break;
        int64_t offsets[TD_QUAD];
        td_locate(out, span, first, 1, offsets);
        td_with_elements<Word>(out, [&](auto *elements) {
#pragma unroll
            for (int i = 0; i < TD_QUAD; i++) {
                if (span.has(first + i))
                    elements[offsets[i]] = words.at[first + i];
            }
        });
    }
}
