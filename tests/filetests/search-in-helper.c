// recipe: search
// model: returned[r] = 1; break; } i[r] = i[r] + 1; }
// Helpers return a number and a pointer from inside their loops.
#include "drive.h"

static int first_over(const short *record, int length, int level)
{
    for (int i = 0; i < length; i++)
        if (record[i] > level)
            return i;
    return -1;
}

static const short *skip_negative(const short *p, const short *end)
{
    for (; p < end; p++)
        if (*p >= 0)
            return p;
    return end;
}

static void kernel(int rows, int n, int *onset, const short *samples)
{
    for (int r = 0; r < rows; r++) {
        const short *row = samples + r * n, *start = skip_negative(row, row + n);
        onset[r] = first_over(start, n - (int)(start - row), 25000);
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(m, n, own_array(TYPE(int), m), own_array(TYPE(short), n * m));
}
