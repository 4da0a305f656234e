// recipe: vectorize j
// model: for i from
#include "drive.h"

struct size { int rows, columns; };

static void kernel(const struct size *outer, const struct size *inner, unsigned char **rows)
{
    for (int i = 0; i < outer->rows; i++) {
        rows[i][0] = 1;
        for (int j = 1; j <= inner->columns; j++)
            rows[i][j] += 3;
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(&(struct size){n, 0}, n ? &(struct size){0, m} : NULL, row_table(TYPE(char), n, m + 1));
}
