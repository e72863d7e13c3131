#include <l1cache.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    l1_options options = L1_OPTIONS_INIT;
    options.url = argc > 1 ? argv[1] : "redis://127.0.0.1:6379";
    l1_cache *cache;
    l1_value value;
    bool ok = l1_open(&options, &cache) == L1_OK &&
              l1_set(cache, l1_str("greeting"), l1_str("hello"), 60000) == L1_OK &&
              l1_get(cache, l1_str("greeting"), &value) == L1_OK;
    if (ok) {
        puts(value.data); /* from now on it is read from memory, until anyone changes it */
        l1_release(&value);
    } else {
        fprintf(stderr, "%s\n", l1_last_error());
    }
    l1_close(cache);
    return ok ? 0 : 1;
}
