// recipe: unroll c 2
// A helper returns from two loops deep, from a macro's `do` block, and after it has stored.
#include "drive.h"

#define LEAVE_IF(test, value) do { if (test) return value; } while (0)

static int first_pair(const int *a, int n, int *visits)
{
    for (int i = 0; i < n; i++) {
        ++*visits;
        for (int j = 0; j < i; j++) {
            if (a[j] < 0)
                continue;
            LEAVE_IF((a[i] & 15) == (a[j] & 15), i * 100 + j);
            if (a[j] > 900)
                break;
        }
        if (a[i] > 950)
            return -2;
    }
    return -1;
}

static void kernel(int planes, int rows, int n, int *out, int *visits, const int *a)
{
    for (int p = 0; p < planes; p++)
        for (int r = 0; r < rows; r++)
            for (int c = 0; c < 3; c++) {
                int found = first_pair(a + p + r + c, n, visits + c);
                out[(p * rows + r) * 3 + c] = found;
            }
}

static void call(int n, int m, int p)
{
    kernel(p, m, n, own_array(TYPE(int), 3 * m * p), own_array(TYPE(int), 3), own_array(TYPE(int), n + m + p + 3));
}
