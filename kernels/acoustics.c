/* Leapfrog steps of the acoustic wave equation on a staggered grid: two velocities, then the pressure. */
#pragma nestune size(n=1000, steps=60)
void acoustics(int n, int steps, float p[n][n], float vx[n][n], float vy[n][n])
{
    for (int t = 0; t < steps; t++) {
        for (int y = 1; y < n; y++)
            for (int x = 1; x < n; x++) {
                vx[y][x] -= 0.25f * (p[y][x] - p[y][x - 1]);
                vy[y][x] -= 0.25f * (p[y][x] - p[y - 1][x]);
            }
        for (int y = 0; y < n - 1; y++)
            for (int x = 0; x < n - 1; x++)
                p[y][x] -= 0.25f * (vx[y][x + 1] - vx[y][x] + vy[y + 1][x] - vy[y][x]);
    }
}
