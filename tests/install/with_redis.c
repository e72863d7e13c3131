/* with_redis PROGRAM: runs the program with the URL of a private Redis as its argument. */
#include "server.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    redis_server server;
    if (argc != 2 || !redis_server_start(&server, NULL)) {
        fprintf(stderr, "%s\n", argc != 2 ? "usage: with_redis PROGRAM" : server.error);
        return EXIT_FAILURE;
    }
    char *arguments[] = {argv[1], server.url, NULL};
    pid_t child;
    int status = -1;
    if (posix_spawn(&child, argv[1], NULL, NULL, arguments, environ) == 0)
        waitpid(child, &status, 0);
    redis_server_stop(&server);
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
