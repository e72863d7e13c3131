// RocksDB's HyperClockCache: bounded and lock-free, but with no TTL or coherence, and for keys of
// exactly 16 bytes.
#include <cstring>
#include <rocksdb/advanced_cache.h>
#include <rocksdb/cache.h>

#include "subjects/subject.h"

namespace
{

struct table {
    std::shared_ptr<rocksdb::Cache> cache;
};

void free_value(rocksdb::Cache::ObjectPtr value, rocksdb::MemoryAllocator * /*allocator*/)
{
    free(value);
}

// An estimate of 0 selects the variant whose table grows by itself.
void *open_table(const keyset *keys, size_t estimated_entry_charge)
{
    static const rocksdb::Cache::CacheItemHelper helper(rocksdb::CacheEntryRole::kMisc, free_value);
    const size_t room = keys->count + keys->count / 4 + 1024;
    rocksdb::HyperClockCacheOptions options(room * keys->value_len, estimated_entry_charge);
    options.min_avg_entry_charge = keys->value_len;
    options.metadata_charge_policy = rocksdb::kDontChargeCacheMetadata;
    // Lookups take no lock, so shards would add nothing but the risk that one of them overflows.
    options.num_shard_bits = 0;
    auto *opened = new table{options.MakeSharedCache()};
    for (size_t number = 0; number < keys->count; number++) {
        auto *value = static_cast<char *>(must_allocate(keys->value_len, 1));
        subject_value(keys, number, value);
        const l1_bytes key = keyset_key(keys, number);
        const rocksdb::Slice name(static_cast<const char *>(key.data), key.len);
        if (!opened->cache->Insert(name, value, &helper, keys->value_len).ok())
            fatal("HyperClockCache refused a key");
    }
    return opened;
}

void *open_fixed(const keyset *keys, size_t /*threads*/)
{
    return open_table(keys, keys->value_len);
}

void *open_auto(const keyset *keys, size_t /*threads*/)
{
    return open_table(keys, 0);
}

inline __attribute__((always_inline)) unsigned char hit(void *reader, l1_bytes key)
{
    auto *cache = static_cast<rocksdb::Cache *>(reader);
    rocksdb::Cache::Handle *handle = cache->Lookup({static_cast<const char *>(key.data), key.len});
    if (handle == nullptr)
        fatal("HyperClockCache lost a key");
    const unsigned char first = *static_cast<const unsigned char *>(cache->Value(handle));
    // The overload that the cache implements; the shorter one only forwards to it.
    cache->Release(handle, /*useful=*/true, /*erase_if_last_ref=*/false);
    return first;
}

uint64_t read_keys(void *state, size_t /*thread*/, const char *keys, size_t key_len, size_t count)
{
    return hit_loop(hit, static_cast<table *>(state)->cache.get(), keys, key_len, count);
}

void close_table(void *state)
{
    delete static_cast<table *>(state);
}

constexpr subject configured(const char *configuration,
                             void *(*open)(const keyset *, size_t)) noexcept
{
    return {.name = "hyperclock",
            .configuration = configuration,
            .keys_per_step = HITS_PER_STEP,
            .placement = UNPINNED,
            .open = open,
            .read = read_keys,
            .misses = nullptr,
            .close = close_table};
}

} // namespace

const subject hyperclock_fixed_subject = configured("fixed table", open_fixed);
const subject hyperclock_auto_subject = configured("growing table", open_auto);
