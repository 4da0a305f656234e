// recipe: vectorize s
// model: m[s][2][2] = m_
#include "drive.h"

#define THREE(F, a, b) F(a, b, 0) F(a, b, 1) F(a, b, 2)
#define TAKE(p, r, c) m[s][r][c] = m[s][r][c] / 2 - m[s][p][(c + r) % 3] / 4;
#define SWEEP(p) THREE(TAKE, p, 0) THREE(TAKE, p, 1) THREE(TAKE, p, 2)
#define ROUND SWEEP(0) SWEEP(1) if (m[s][0][0] < 0) m[s][1][1] = 1; SWEEP(2)

static void kernel(int n, double (*m)[3][3])
{
    for (int s = 0; s < n; s++) {
        ROUND ROUND
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(double), 9 * n));
}
