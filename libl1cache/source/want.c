#include "source/want.h"

#include "base/value.h"

void want_serve(struct call *call, struct want *want, uint64_t now)
{
    want->done = true;
    want->value->stale = now >= want->fresh_until;
    if (want->value->stale)
        source_count(call->source, COUNT_STALE_SERVES, 1);
}

void want_end(struct call *call, struct want *want, l1_status status)
{
    want->done = true;
    value_release(want->value);
    value_set_status(want->value, status);
    if (status < 0 && (call->first_failed == NULL || want->value < call->first_failed)) {
        call->first_failed = want->value;
        call->failure = *error_of_thread();
    }
}

static bool has_flag(const struct call *call, uint32_t flags)
{
    return (call->how->flags & flags) != 0;
}

static void end_with_copy(struct call *call, struct want *want, l1_bytes bytes, bool stale)
{
    char *copy = value_copy(bytes);
    want_end(call, want, copy != NULL ? L1_NOT_FOUND : error_no_memory());
    if (copy != NULL) {
        value_give(want->value, copy, bytes.len);
        want->value->stale = stale;
    }
}

void want_give_up(struct call *call, struct want *want)
{
    l1_status cause = error_of_thread()->status;
    bool busy = cause == L1_ERR_LIMITED;
    uint64_t now = clock_now();
    if (want_has_old_value(want) && (now < max_u64(want->servable_until, want->error_until) ||
                                     (busy && has_flag(call, L1_BUSY_STALE))))
        want_serve(call, want, now);
    else if (busy && has_flag(call, L1_BUSY_DEFAULT))
        end_with_copy(call, want, call->how->default_value, true);
    else
        want_end(call, want, cause);
}

uint64_t want_patience(const struct call *call, const struct want *want, uint64_t now)
{
    bool has_old = want_has_old_value(want);
    if (want_is_servable(want, now) || has_flag(call, L1_BUSY_DEFAULT | L1_BUSY_FAIL) ||
        (has_old && has_flag(call, L1_BUSY_STALE)))
        return 0;
    bool may_fall_back = has_old && max_u64(now, call->slow_at) < want->error_until;
    return may_fall_back ? min_u64(call->slow_at, call->deadline) : call->deadline;
}

void want_take_result(struct call *call, struct want *want, const l1_load *load)
{
    if (load->outcome == L1_OK || load->outcome == L1_NOT_FOUND) {
        if (load->outcome == L1_OK)
            end_with_copy(call, want, (l1_bytes){load->value, load->value_len}, false);
        else
            want_end(call, want, L1_NOT_FOUND);
        want->is_personal = load->do_not_store;
        want->value->stale = load->may_be_outdated && want->value->status >= 0;
        source_count(call->source, COUNT_STALE_SERVES, want->value->stale);
        if (has_flag(call, READ_FENCED) && !load->was_current && want->value->status >= 0)
            want->value->stale = true;
    } else if (load->outcome < 0) {
        error_raise(&load->failure);
        want_give_up(call, want);
    }
}
