/*
 * Loaders against writers and the clock: source/lua/claim.lua, renew.lua and finish.lua.
 *
 * G6: nobody claims a key that is leased or fresh, no overtaken load is stored, and a script ends
 * or extends only its own lease. A loader may pause for any time between two steps. Redis is taken
 * to keep what it was given until its TTL, and remembered absences are left out.
 */
#define LOADERS 2
#define WRITES 2

/* In ticks. A value is stale for the last WINDOW of its TTL. */
#define LEASE 1
#define WINDOW 3
#define TTL 4

/* A value is the origin's version, from 1. A token is from 1 too. */
#define NONE 0
#define VALUE_RECORD 9
#define MARKER(token) (10 + token)
#define IS_VALUE(text) (text != NONE && text < MARKER(0))

#if defined(WITH_EXCLUSIVE_KEYS) || defined(WITHOUT_MARKER)
#define BARE_DELETES
#endif

byte origin = 1;
byte key = 1, key_ttl = TTL;
byte companion = VALUE_RECORD, companion_ttl = TTL;
byte rest;        /* a lease is held while it has more than this to live */
byte invalidated; /* the origin's version at the latest invalidation */

#define IS_LEASED (companion != NONE && companion != VALUE_RECORD && companion_ttl > rest)

inline delete_key() {
    key = NONE; key_ttl = 0
}

inline set_companion(text, ttl, new_rest) {
    companion = text; companion_ttl = ttl; rest = new_rest
}

active proctype clock() {
end:
    do
    :: d_step {
           key_ttl + companion_ttl != 0 ->
           if :: key_ttl > 1 -> key_ttl-- :: else -> delete_key() fi;
           if :: companion_ttl > 1 -> companion_ttl-- :: else -> set_companion(NONE, 0, 0) fi
       }
    od
}

active proctype writer() {
    do
    :: origin > WRITES -> break
    :: else ->
       origin++;
       if
       :: d_step {
              delete_key();
#ifndef WITHOUT_REVOCATION
              set_companion(NONE, 0, 0);
#endif
              invalidated = origin
          }
       :: d_step { key = origin; key_ttl = TTL } /* another program's SET */
#ifdef BARE_DELETES
       :: d_step { delete_key(); invalidated = origin }
#endif
       fi
    od
}

#ifdef WITHOUT_KEY_TTL_AT_CLAIM
#define KEY_IS_AS_SEEN true
#else
#define KEY_IS_AS_SEEN (key_ttl <= seen_ttl)
#endif

#if defined(WITHOUT_COMPANION_AT_CLAIM)
#define COMPANION_IS_AS_SEEN (companion_ttl <= claimable_ttl)
#elif defined(WITHOUT_COMPANION_TTL_AT_CLAIM)
#define COMPANION_IS_AS_SEEN (companion == seen)
#else
#define COMPANION_IS_AS_SEEN (companion == seen && companion_ttl <= claimable_ttl)
#endif

inline claim() {
    assert(!IS_LEASED);
    assert(key_ttl <= WINDOW);
    set_companion(token, LEASE + my_rest, my_rest);
#ifdef WITH_EXCLUSIVE_KEYS
    if :: !IS_VALUE(key) -> key = MARKER(token); key_ttl = LEASE :: else fi;
#endif
    digest = key
}

inline renew() {
    if
#ifdef WITHOUT_OWNER_AT_RENEWAL
    :: companion != NONE ->
#else
    :: companion == token ->
#endif
       assert(companion == token);
       if :: key == MARKER(token) -> key_ttl = LEASE :: else fi;
       companion_ttl = LEASE + my_rest
    :: else
    fi
}

#if defined(WITHOUT_OWNER_AT_FINISH)
#define MAY_STORE (key == digest)
#elif defined(WITHOUT_DIGEST_AT_FINISH)
#define MAY_STORE (companion == token)
#else
#define MAY_STORE (companion == token && key == digest)
#endif

inline store() {
    assert(loaded >= invalidated);
    assert(!IS_VALUE(key) || loaded >= key);
    key = loaded; key_ttl = TTL;
    set_companion(VALUE_RECORD, TTL, 0)
}

inline release() {
    if :: key == MARKER(token) -> delete_key() :: else fi;
    if
#ifdef WITHOUT_OWNER_AT_RELEASE
    :: companion != NONE ->
#else
    :: companion == token ->
#endif
       assert(companion == token);
       if
       :: my_rest != 0 && key_ttl != 0 -> set_companion(VALUE_RECORD, key_ttl, 0)
       :: else -> set_companion(NONE, 0, 0)
       fi
    :: else
    fi
}

/* A token is never used twice, so each loader loads once. */
active [LOADERS] proctype loader() {
    byte token = _pid - 1, seen, seen_ttl, claimable_ttl, my_rest, digest, loaded;
    /* A fill's commands are not atomic. A leased or a fresh key makes its reader start over. */
look:
    atomic {
        !IS_LEASED ->
        seen = companion;
        claimable_ttl = (companion == NONE || companion == VALUE_RECORD -> companion_ttl : rest)
    }
    d_step { key_ttl <= WINDOW -> seen_ttl = key_ttl; my_rest = (IS_VALUE(key) -> key_ttl : 0) }
    atomic {
        if
        :: KEY_IS_AS_SEEN && COMPANION_IS_AS_SEEN ->
           claim(); seen = 0; seen_ttl = 0; claimable_ttl = 0
        :: else -> seen = 0; seen_ttl = 0; claimable_ttl = 0; my_rest = 0; goto look
        fi
    }
    do
    :: d_step { renew() }
    :: d_step { loaded == 0 -> loaded = origin }
    :: d_step { loaded != 0 && MAY_STORE -> store() }; break
    :: d_step { release() }; break /* it was overtaken, or the origin failed */
    od;
    atomic { my_rest = 0; digest = 0; loaded = 0 }
}
