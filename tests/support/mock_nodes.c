#include "mock_nodes.h"

#define GREETING(mode) "%1\r\n+mode\r\n+" mode "\r\n"

static mock *nodes[ROLE_COUNT];

__attribute__((destructor)) static void stop_mock_nodes(void)
{
    for (role played = 0; played < ROLE_COUNT && nodes[played]; played++) {
        mock_stop(nodes[played]);
        nodes[played] = NULL;
    }
}

void start_mock_nodes(void)
{
    stop_mock_nodes();
    for (role played = 0; played < ROLE_COUNT; played++) {
        nodes[played] = mock_start();
        mock_reply_text(nodes[played], "GET", name_of(played));
    }
}

mock *mock_node(role played)
{
    return nodes[played];
}

const char *name_of(role played)
{
    static const char *const names[ROLE_COUNT] = {"first", "middle", "last", "heir"};
    return names[played];
}

int port_of(role played)
{
    return mock_port(nodes[played]);
}

void start_mock_cluster(fixture *t, const char *seed_host, story told)
{
    start_mock_nodes();
    for (role played = 0; played < ROLE_COUNT; played++) {
        mock_reply(nodes[played], "HELLO", GREETING("cluster"));
        tell(played, told);
    }
    use_url(t, formatted("redis://%s:%d", seed_host, port_of(FIRST)));
}

static const char *line_of(role played, role self, int epoch, const char *slots)
{
    return formatted("%s 127.0.0.1:%d@1," ALIAS " %smaster - 0 0 %d connected %s\n",
                     name_of(played), port_of(played), played == self ? "myself," : "", epoch,
                     slots);
}

void tell_as(role teller, role self, story told)
{
    const char *middle_slots = told.middle_slots ? told.middle_slots : "5000-9999";
    mock_reply_text(nodes[teller], "CLUSTER NODES",
                    formatted("%s%s%s", line_of(FIRST, self, 1, "0-4999"),
                              line_of(told.middle, self, told.middle_epoch, middle_slots),
                              line_of(LAST, self, told.last_epoch, "10000-16383")));
}

void tell(role teller, story told)
{
    tell_as(teller, teller, told);
}

void keep_quiet(role teller)
{
    mock_reply(nodes[teller], "CLUSTER NODES", "-LOADING Redis is loading the dataset\r\n");
}

void name_primary(role sentinel, role primary, int epoch)
{
    mock_reply(nodes[sentinel], "HELLO", GREETING("sentinel"));
    mock_reply(nodes[sentinel], "SENTINEL MASTER",
               formatted("%%1\r\n+config-epoch\r\n+%d\r\n", epoch));
    mock_reply(nodes[sentinel], "SENTINEL GET-MASTER-ADDR-BY-NAME",
               formatted("*2\r\n+127.0.0.1\r\n+%d\r\n", port_of(primary)));
}
