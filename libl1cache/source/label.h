/* Names as the values of Prometheus labels. */
#ifndef L1_SOURCE_LABEL_H
#define L1_SOURCE_LABEL_H

/* From malloc, escaped and without the quotes, or NULL. A byte that is not UTF-8 reads as \xNN. */
char *label_of(const char *name);

#endif
