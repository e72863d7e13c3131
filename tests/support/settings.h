/* The topologies that a case can run on, and the servers that the cases of a suite share. */
#ifndef SUPPORT_SETTINGS_H
#define SUPPORT_SETTINGS_H

#include "deployment.h"

enum {
    ON_PLAIN = 1 << 0, /* a server of the case's own */
    ON_TLS = 1 << 1,
    ON_SENTINEL = 1 << 2,
    ON_CLUSTER = 1 << 3,
    ON_TLS_SENTINEL = 1 << 4, /* these two have no proxy, and are only for cases that name them */
    ON_TLS_CLUSTER = 1 << 5,
    SETTING_COUNT = 6,

    ON_ONE_SERVER = ON_PLAIN | ON_TLS,
    ON_UNSHARDED = ON_ONE_SERVER | ON_SENTINEL,
    EVERYWHERE = ON_UNSHARDED | ON_CLUSTER,
    WITH_REPLICAS = ON_SENTINEL | ON_CLUSTER,
    WITH_TLS = ON_TLS | ON_TLS_SENTINEL | ON_TLS_CLUSTER
};

/* Starts a setting's servers ahead of their use. No setting here is ON_PLAIN. */
void setting_warm_up(unsigned setting);

/* Its servers, ready and without keys or statistics. */
deployment *setting_acquire(unsigned setting);

/* Keeps the servers for the next case, unless this one altered them. */
void setting_release(deployment *servers);

/* Stops the servers of these settings. */
void settings_stop(unsigned settings);

#endif
