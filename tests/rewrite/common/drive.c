#include "drive.h"

#include <errno.h>
#include <fenv.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EVERY_SIZE_UP_TO = 20, MOST_BLOCKS = 4096, SLACK = 12 };

static struct block {
    struct drive_type type;
    void *data;
    long count;
    int is_shared;
} blocks[MOST_BLOCKS];
static int block_count, overlaps, fast_runs;
static uint64_t state, hash;
static int data_kind;
static struct {
    int was_made, error, exceptions;
} last_call;

int random_int(void)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)(state >> 33);
}

static void mix(uint64_t bits)
{
    hash = (hash ^ bits) * 0x100000001b3u;
    hash ^= hash >> 29;
}

/* Compilers differ in which NaN an operation gives. */
void note(double value)
{
    uint64_t bits = 1;
    if (data_kind == SMALL_INTEGERS && value == 0)
        value = 0;
    if (value == value)
        memcpy(&bits, &value, sizeof bits);
    mix(bits);
}

/* Exactly as large as asked, so that AddressSanitizer sees any access past the end. */
static struct block *allocate(struct drive_type type, long count, size_t bytes)
{
    if (block_count == MOST_BLOCKS)
        abort();
    blocks[block_count] = (struct block){type, malloc(bytes), count, 0};
    return &blocks[block_count++];
}

void choose_data(int data)
{
    data_kind = data;
}

static double real_from(int value, int is_single)
{
    if (data_kind == SMALL_INTEGERS)
        return value % 5 - 2;
    if (data_kind == WITH_EXTREMES && value % 64 < 9)
        return value % 64 == 0 ? (is_single ? 1e30 : 1e300) : value % 2 ? 0.0 : -0.0;
    return (value % 2000001 - 1000000) / 1000003.0;
}

double random_real(int is_single)
{
    return real_from(random_int(), is_single);
}

void begin_call(int changes_rounding)
{
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    fesetround(modes[changes_rounding ? random_int() % 4 : 0]);
    feclearexcept(FE_ALL_EXCEPT);
    errno = 0;
}

void end_call(void)
{
    static const int exceptions[] = {FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW, FE_INEXACT};
    last_call.was_made = 1, last_call.error = errno, last_call.exceptions = 0;
    for (int at = 0; at < 4; at++)
        last_call.exceptions |= !!fetestexcept(exceptions[at]) << at;
    fesetround(FE_TONEAREST);
}

void *own_array(struct drive_type type, long count)
{
    void *data = allocate(type, count, count * type.size)->data;
    for (long at = 0; at < count; at++) {
        int value = random_int();
        double real = real_from(value, type.size == sizeof(float));
        /* The ends of the signed and of the unsigned type. */
        if (data_kind == WITH_EXTREMES && type.size <= 2 && value >> 16 & 1)
            value = (value & 1) * (1 << (8 * type.size - 1)) - (value >> 1 & 1);
        if (type.is_float && type.size == sizeof(float))
            ((float *)data)[at] = (float)real;
        else if (type.is_float)
            ((double *)data)[at] = real;
        else if (!strcmp(type.name, "_Bool"))
            ((_Bool *)data)[at] = value & 1;
        else if (type.size == 1)
            ((int8_t *)data)[at] = (int8_t)value;
        else if (type.size == 2)
            ((int16_t *)data)[at] = (int16_t)value;
        else if (type.size == 4)
            ((int32_t *)data)[at] = value % 2001 - 1000;
        else
            ((int64_t *)data)[at] = value % 2001 - 1000;
    }
    return data;
}

void *shared_array(struct drive_type type, long count)
{
    if (!overlaps)
        return own_array(type, count);
    /* A multiple of three keeps structs of three members whole. */
    long offset = random_int() % (SLACK / 3) * 3;
    for (struct block *known = blocks; known < blocks + block_count; known++)
        if (known->is_shared && !strcmp(known->type.name, type.name) && offset + count <= known->count)
            return (char *)known->data + offset * type.size;
    char *data = own_array(type, count + SLACK);
    blocks[block_count - 1].is_shared = 1;
    return data + offset * type.size;
}

void *row_table(struct drive_type type, long rows, long columns)
{
    void **table = allocate(type, 0, rows * sizeof *table)->data;
    for (long row = 0; row < rows; row++) {
        long other = random_int() % (row + 1);
        table[row] = random_int() % 4 ? own_array(type, columns) : shared_array(type, columns);
        void *moved = table[other];
        table[other] = table[row];
        table[row] = moved;
    }
    return table;
}

int *indices(long count, int limit)
{
    int *data = own_array(TYPE(int), count);
    for (long at = 0; at < count; at++)
        data[at] = random_int() % limit;
    return data;
}

int row_stride(int length)
{
    return overlaps && random_int() % 2 ? random_int() % (length + 1) : length + random_int() % 3;
}

int fast_path_ran(void)
{
    __atomic_fetch_add(&fast_runs, 1, __ATOMIC_RELAXED);
    return 1;
}

static void hash_block(const struct block *block)
{
    for (long at = 0; at < block->count; at++) {
        uint64_t bits = 0;
        if (block->type.is_float && block->type.size == sizeof(float))
            note(((float *)block->data)[at]);
        else if (block->type.is_float)
            note(((double *)block->data)[at]);
        else
            mix(*(uint64_t *)memcpy(&bits, (char *)block->data + at * block->type.size, block->type.size));
    }
}

static void round_at(const char *name, void (*call)(int, int, int), int n, int m, int p, int overlap)
{
    overlaps = overlap;
    call(n, m, p);
    while (block_count > 0) {
        hash_block(&blocks[--block_count]);
        free(blocks[block_count].data);
    }
    if (last_call.was_made) {
        printf("call %s %llx %d %d\n", name, (unsigned long long)hash, last_call.error, last_call.exceptions);
        hash = 1, last_call.was_made = 0, data_kind = FRACTIONS;
    }
}

void drive(const char *name, void (*call)(int n, int m, int p), int largest)
{
    state = hash = 1;
    for (int size = 0; size <= EVERY_SIZE_UP_TO && size <= largest; size++) {
        round_at(name, call, size, size, size, 0);
        int n = random_int() % (size + 1), m = random_int() % (size + 1), p = random_int() % (size + 1);
        round_at(name, call, size % 3 == 0 ? size : n, size % 3 == 1 ? size : m, size % 3 == 2 ? size : p, size % 2);
    }
    /* Long enough for several vectors, in one loop at a time. */
    round_at(name, call, largest, 9, 10, 0);
    round_at(name, call, 11, largest, 9, 0);
    round_at(name, call, 10, 11, largest, 0);
    printf("%s %016llx\n", name, (unsigned long long)hash);
    fprintf(stderr, "fast %s %d\n", name, fast_runs);
    fflush(stdout);
    fast_runs = 0;
}

__attribute__((destructor)) static void report_other_runs(void)
{
    fprintf(stderr, "fast main %d\n", fast_runs);
}
