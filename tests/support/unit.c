#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        abort();
    return memory;
}

const char *formatted(const char *format, ...)
{
    static _Thread_local char buffers[8][512];
    static _Thread_local size_t turn;
    char *text = buffers[turn++ % COUNT_OF(buffers)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof buffers[0], format, arguments);
    va_end(arguments);
    return text;
}
