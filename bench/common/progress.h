/* One line on stderr that says what is going on. Nothing is printed unless that is a terminal. */
#ifndef BENCH_PROGRESS_H
#define BENCH_PROGRESS_H

/* Only the main thread may set the line: a stage, which stays, and then its changing detail. */
__attribute__((format(printf, 1, 2))) void progress_stage(const char *format, ...);
__attribute__((format(printf, 1, 2))) void progress_detail(const char *format, ...);

void progress_clear(void);

#endif
