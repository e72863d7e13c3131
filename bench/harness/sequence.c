#include "harness/sequence.h"

#include "common/fatal.h"

#include <math.h>
#include <stdlib.h>

#define ZIPF_EXPONENT 0.99

enum {
    /* Enough that a loop over the sequence touches nearly every key that it should. */
    REQUESTS_PER_KEY = 16,
    MIN_REQUESTS_PER_KEY = 4,
    PREFERRED_MAX_BYTES = 64 << 20
};

static uint32_t random_below(size_t limit, unsigned short seed[3])
{
    return (uint32_t)(erand48(seed) * (double)limit);
}

/* Ranks are shuffled: keys stored one after another may be neighbours in memory. */
static void draw_zipf(struct trace *order, unsigned short seed[3])
{
    size_t count = order->distinct_keys;
    uint32_t *key_of_rank = must_allocate(count, sizeof *key_of_rank);
    double *weight_up_to = must_allocate(count, sizeof *weight_up_to);
    double total = 0;
    for (size_t rank = 0; rank < count; rank++) {
        total += pow((double)rank + 1, -ZIPF_EXPONENT);
        weight_up_to[rank] = total;
        size_t other = random_below(rank + 1, seed);
        key_of_rank[rank] = key_of_rank[other];
        key_of_rank[other] = (uint32_t)rank;
    }
    for (size_t i = 0; i < order->length; i++) {
        double weight = erand48(seed) * total;
        size_t low = 0;
        for (size_t high = count - 1; low < high;) {
            size_t middle = (low + high) / 2;
            if (weight_up_to[middle] < weight)
                low = middle + 1;
            else
                high = middle;
        }
        order->requests[i] = key_of_rank[low];
    }
    free(weight_up_to);
    free(key_of_rank);
}

static size_t draw_length(size_t key_count, size_t key_len)
{
    size_t length = SHORTEST_DRAW;
    while (length < MIN_REQUESTS_PER_KEY * key_count ||
           (length < REQUESTS_PER_KEY * key_count && 2 * length * key_len <= PREFERRED_MAX_BYTES))
        length *= 2;
    return length;
}

struct trace sequence_draw(const char *distribution, size_t key_count, size_t key_len)
{
    unsigned short seed[3] = {1, 2, 3};
    struct trace order = {.distinct_keys = strcmp(distribution, "hot") == 0 ? 1 : key_count};
    order.length = draw_length(order.distinct_keys, key_len);
    order.requests = must_allocate(order.length, sizeof *order.requests);
    if (strcmp(distribution, "zipf") == 0) {
        draw_zipf(&order, seed);
    } else {
        for (size_t i = 0; i < order.length; i++)
            order.requests[i] = random_below(order.distinct_keys, seed);
    }
    return order;
}

char *sequence_spell(const struct trace *order, const struct keyset *keys)
{
    char *spelled = must_allocate(order->length, keys->key_len);
    for (size_t i = 0; i < order->length; i++)
        memcpy(spelled + i * keys->key_len, keyset_key(keys, order->requests[i]).data,
               keys->key_len);
    return spelled;
}
