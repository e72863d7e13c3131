/* Each initialiser, in each place where a program may put it. headers.sh also compiles it as C++.
 */
#ifdef __cplusplus
extern "C" { /* needless, but common */
#endif
#include <l1cache.h>
#ifdef __cplusplus
}
#define CHECK_CONSTANT(type, ...)                                                                  \
    constexpr type constant = __VA_ARGS__;                                                         \
    static_assert(constant.size == sizeof(type), #type);                                           \
    local = __VA_ARGS__;
#else
#define CHECK_CONSTANT(type, ...) local = (type)__VA_ARGS__;
#endif

#define USE(type, ...)                                                                             \
    size_t use_##type(void);                                                                       \
    size_t use_##type(void)                                                                        \
    {                                                                                              \
        static const type lasting = __VA_ARGS__;                                                   \
        static const struct {                                                                      \
            type member;                                                                           \
            type elements[2];                                                                      \
        } nested = {__VA_ARGS__, {__VA_ARGS__, __VA_ARGS__}};                                      \
        type local = __VA_ARGS__;                                                                  \
        size_t size = local.size;                                                                  \
        CHECK_CONSTANT(type, __VA_ARGS__)                                                          \
        return size + lasting.size + nested.member.size + nested.elements[1].size + local.size;    \
    }

static void ignore(void *context, const l1_result *result)
{
    (void)context;
    (void)result;
}

USE(l1_options, L1_OPTIONS_INIT)
USE(l1_read_options, L1_READ_OPTIONS_INIT)
USE(l1_write_options, L1_WRITE_OPTIONS_INIT)
USE(l1_stats, L1_STATS_INIT)
USE(l1_command_options, L1_COMMAND_OPTIONS_INIT)
USE(l1_source_options, L1_SOURCE_OPTIONS_INIT)
USE(l1_source_stats, L1_SOURCE_STATS_INIT)
USE(l1_put_options, L1_PUT_OPTIONS_INIT)
USE(l1_backlog, L1_BACKLOG_INIT)
USE(l1_loop_options, L1_LOOP_OPTIONS_INIT)
USE(l1_call, L1_CALL_INIT(ignore, NULL))
