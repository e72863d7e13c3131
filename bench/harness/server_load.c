#include "harness/server_load.h"

#include "common/fatal.h"
#include "common/meters.h"

#include <admin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static redisReply *read_info(redis_server *server)
{
    redisReply *info = admin_reply(server, "INFO");
    if (!info)
        fatal("%s", server->error);
    return info;
}

static double number_in(const redisReply *info, const char *field)
{
    char label[64];
    snprintf(label, sizeof label, "\n%s:", field);
    const char *line = strstr(info->str, label);
    return line ? strtod(line + strlen(label), NULL) : NAN;
}

double server_info(redis_server *server, const char *field)
{
    redisReply *info = read_info(server);
    double number = number_in(info, field);
    freeReplyObject(info);
    return number;
}

double server_cpu_ns(const redis_server *servers, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        clockid_t clock;
        if (clock_getcpuclockid(servers[i].pid, &clock) != 0)
            fatal("cannot read a server's CPU time");
        total += read_clock_ns(clock);
    }
    return (double)total;
}

struct server_load server_load_of(redis_server *servers, size_t count)
{
    struct server_load load = {.time_ns = (double)now_ns()};
    for (size_t i = 0; i < count; i++) {
        load.cpu_ns[i] = server_cpu_ns(&servers[i], 1);
        load.total_cpu_ns += load.cpu_ns[i];
        redisReply *info = read_info(&servers[i]);
        load.connections += number_in(info, "connected_clients");
        load.commands += number_in(info, "total_commands_processed");
        load.network_bytes +=
            number_in(info, "total_net_input_bytes") + number_in(info, "total_net_output_bytes");
        load.used_bytes += number_in(info, "used_memory");
        load.resident_bytes += (double)resident_bytes_of(servers[i].pid);
        freeReplyObject(info);
    }
    return load;
}
