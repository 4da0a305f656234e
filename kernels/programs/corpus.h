/* Repeatable data, and a digest of the results, for the programs of the corpus. */
#ifndef CORPUS_H
#define CORPUS_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t corpus_state = 1;

static inline uint32_t draw(uint32_t limit)
{
    corpus_state = corpus_state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((corpus_state >> 32) * limit >> 32);
}

static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

/* The first argument multiplies the work. */
static inline int repeats(int argc, char **argv, int usual)
{
    return argc > 1 ? usual * atoi(argv[1]) : usual;
}

static inline void report(const char *name, const void *bytes, size_t size)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < size; i++)
        digest = digest * 1099511628211u + ((const unsigned char *)bytes)[i];
    printf("%s %016llx\n", name, (unsigned long long)digest);
}

#endif
