/* One cache line of the index, and the probe that compares its twelve tags at once. */
#ifndef L1_STORE_BUCKET_H
#define L1_STORE_BUCKET_H

#include <stdatomic.h>

#include "store/heap.h"

#define BUCKET_SLOTS 12
#define BUCKET_ALL_SLOTS ((1U << BUCKET_SLOTS) - 1)
#define BUCKET_OVERFLOW_SHIFT 32

struct bucket {
    /*
     * Bytes 0 to 11, from the low end, are the slots' tags: a byte of the key's hash (see
     * bucket_tag), or 0 in an empty slot. The top half of the second word counts the entries that
     * found this bucket full.
     */
    _Alignas(CACHE_LINE) _Atomic uint64_t tags[2];
    _Atomic heap_ref slots[BUCKET_SLOTS];
};

/* The slots use the hash's four low bytes in turn, which a probe can spread in one instruction. */
static inline uint8_t bucket_tag(uint32_t hash, unsigned slot)
{
    return (uint8_t)(hash >> (slot % 4 * 8));
}

/* Acquire: whoever sees a tag gone also sees the table that its entry moved to. */
ALWAYS_INLINE uint64_t bucket_word(const struct bucket *bucket, unsigned word)
{
    return atomic_load_explicit(&bucket->tags[word], memory_order_acquire);
}

ALWAYS_INLINE bool bucket_overflowed(const struct bucket *bucket)
{
    return bucket_word(bucket, 1) >> BUCKET_OVERFLOW_SHIFT != 0;
}

/* A bit for each zero byte of the word. */
ALWAYS_INLINE unsigned zero_bytes(uint64_t word)
{
    const uint64_t low_bits = UINT64_C(0x7f7f7f7f7f7f7f7f);
    uint64_t high_if_zero = ~(((word & low_bits) + low_bits) | word | low_bits);
    return (unsigned)((high_if_zero >> 7) * UINT64_C(0x0102040810204080) >> 56);
}

/* A bit for each slot that has the tag that the hash would have there. */
ALWAYS_INLINE unsigned bucket_match_portable(const struct bucket *bucket, uint32_t hash)
{
    uint64_t tags = (uint64_t)hash << 32 | hash;
    return (zero_bytes(bucket_word(bucket, 0) ^ tags) | zero_bytes(bucket_word(bucket, 1) ^ tags)
                                                            << 8) &
           BUCKET_ALL_SLOTS;
}

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define THREAD_SANITIZER
#endif
#endif

/* ThreadSanitizer would take the vector load for a race. */
#if defined(__SSE2__) && !defined(__SANITIZE_THREAD__) && !defined(THREAD_SANITIZER)
#include <emmintrin.h>

ALWAYS_INLINE unsigned bucket_match(const struct bucket *bucket, uint32_t hash)
{
    __m128i tags = _mm_load_si128((const __m128i *)(const void *)bucket);
    /* Every x86 load acquires, so only the compiler has to be held back. */
    atomic_signal_fence(memory_order_acquire);
    __m128i wanted = _mm_set1_epi32((int)hash);
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(tags, wanted)) & BUCKET_ALL_SLOTS;
}

#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include <arm_neon.h>

ALWAYS_INLINE unsigned bucket_match(const struct bucket *bucket, uint32_t hash)
{
    static const uint8_t slot_bits[16] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8};
    uint8x16_t tags =
        vcombine_u8(vcreate_u8(bucket_word(bucket, 0)), vcreate_u8(bucket_word(bucket, 1)));
    uint8x16_t bits =
        vandq_u8(vceqq_u8(tags, vreinterpretq_u8_u32(vdupq_n_u32(hash))), vld1q_u8(slot_bits));
    return vaddv_u8(vget_low_u8(bits)) | (unsigned)vaddv_u8(vget_high_u8(bits)) << 8;
}

#else
#define bucket_match bucket_match_portable
#endif

#endif
