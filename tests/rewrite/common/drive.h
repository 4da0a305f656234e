/* Calls a kernel at many sizes, on arrays that are apart and on arrays that overlap, and prints a hash of the results. */
#ifndef DRIVE_H
#define DRIVE_H

#include <stddef.h>

struct drive_type {
    const char *name;
    size_t size;
    int is_float;
};

#define TYPE(T) ((struct drive_type){#T, sizeof(T), (double)(T)0.5 == 0.5})
#define UNUSED __attribute__((unused))
/* gcc 12 drops some calls at -O2 if it analyses the callee. */
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Random elements, hashed and freed after the call. In some rounds, shared arrays of one type overlap. */
void *shared_array(struct drive_type type, long count);
void *own_array(struct drive_type type, long count);
/* A table of pointers. In some rounds, rows overlap each other. */
void *row_table(struct drive_type type, long rows, long columns);
/* Values from 0 up to, but not including, the limit. */
int *indices(long count, int limit);
/* At most two more than the length; in some rounds, less than it. */
int row_stride(int length);
int random_int(void);
/* Adds a value to the hash. */
void note(double value);

/* Applies to the arrays of floating-point numbers and narrow integers that are made next. With small integers, the sign of zero is not hashed. */
enum drive_data { FRACTIONS, WITH_EXTREMES, SMALL_INTEGERS };
void choose_data(int data);
double random_real(int is_single);
/* Around a kernel. The round then gets a line of its own, with its hash, errno and floating-point exceptions. */
void begin_call(int changes_rounding);
void end_call(void);

/* Prints the name and the hash; and on standard error, how many times `fast_path_ran` was called. */
void drive(const char *name, void (*call)(int n, int m, int p), int largest);
int fast_path_ran(void);

#endif
