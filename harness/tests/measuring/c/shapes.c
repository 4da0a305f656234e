/* A bare kernel with a table of rows, a member of structs, indirect reads, and a box that is partly unmapped. */
#include <sys/mman.h>

#include "probes.h"

#ifndef N
#define N 9
#endif
#ifndef SCALE
#define SCALE 1
#endif

struct body {
    float mass;
    int tag;
};

struct arguments {
    double **rows;
    struct body *bodies;
    int *index;
    double *source;
};

static const int weights[4] = {0, 3};

static void kernel(double **rows, struct body *bodies, int *index, double *source, char *band)
{
    if (nestune_enter(2)) {
        struct arguments arguments = {rows, bodies, index, source};
        nestune_array("rows", 'f', 8, 1, rows, 2, DIMS(0, N - 1, 8, 1, 0, N - 1, 8, 0));
        nestune_array("bodies.mass", 'f', 4, 1, bodies, 1, DIMS(0, N - 1, sizeof *bodies, 0));
        nestune_array("index", 'i', 4, 0, index, 1, DIMS(0, N - 1, 4, 0));
        nestune_array("source", 'f', 8, 2, source, 0, 0);
        nestune_array("weights", 'i', 4, 0, weights, 1, DIMS(0, 3, 4, 0));
        nestune_array("band", 'u', 1, 1, band, 1, DIMS(-100, 100, 1, 0));
        nestune_accept(&arguments, sizeof arguments);
    }
    nestune_begin(2);
    for (int i = 0; i < 9; i++) {
        bodies[i].mass *= SCALE / source[index[i]];
        double others = -rows[i][i];
        for (int j = 0; j < 9; j++)
            others += rows[i][j];
        rows[i][i] = sqrt(rows[i][i] - others) + 8 / index[i];
    }
    nestune_end(2);
}

int main(void)
{
    nestune_synthetic();
    double **rows = nestune_arena(), *elements = nestune_arena();
    for (int i = 0; i < 9; i++)
        rows[i] = elements + (8 - i) * 100;
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(0, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, page, PROT_NONE);
    kernel(rows, nestune_arena(), nestune_arena(), nestune_arena(), pages + page);
    return 0;
}
