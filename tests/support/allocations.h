/* Counts allocations. A program that links allocations.c has its malloc wrapped. */
#ifndef SUPPORT_ALLOCATIONS_H
#define SUPPORT_ALLOCATIONS_H

#include <stddef.h>

/* A sanitizer needs malloc before any of the program's own code can run. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define CAN_COUNT_ALLOCATIONS 0
#else
#define CAN_COUNT_ALLOCATIONS 1
#endif

/* The calling thread's calls of malloc, calloc and realloc so far. */
size_t count_allocations(void);

#endif
