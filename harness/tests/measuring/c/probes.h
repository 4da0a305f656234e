#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int nestune_enter(int region);
void nestune_parameter(int index, long long value);
void nestune_array(const char *name, int kind, int size, int flags, const void *address, int rank, const long long *dims);
void nestune_state(const void *address, long long size);
void nestune_accept(const void *arguments, long long size);
int nestune_begin(int region);
void nestune_end(int region);
void nestune_synthetic(void);
void *nestune_arena(void);

#define DIMS(...) ((long long[]){__VA_ARGS__})
