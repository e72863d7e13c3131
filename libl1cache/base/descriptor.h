/*
 * Knows which descriptors are the library's, so that fork can close the child's copies. That is the
 * only moment at which their numbers cannot have been reused.
 */
#ifndef L1_BASE_DESCRIPTOR_H
#define L1_BASE_DESCRIPTOR_H

/* Holds fork off, and gives up holding it. */
void descriptors_freeze(void);
void descriptors_thaw(void);

int descriptor_record_and_thaw(int fd);

/* Wraps a call that returns a descriptor or -1. The result is the descriptor or a negated errno. */
#define DESCRIPTOR_FROM(call) (descriptors_freeze(), descriptor_record_and_thaw(call))

/* A negative number is ignored. */
void descriptor_close(int fd);

/* While they are frozen. */
void descriptors_close_all(void);

#endif
