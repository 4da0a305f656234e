/* Explicit steps of the diffusion equation on a cube, two at a time. */
#pragma nestune size(n=100, steps=25)
void diffusion3d(int n, int steps, double u[n][n][n], double v[n][n][n])
{
    for (int t = 0; t < steps; t++) {
        for (int z = 1; z < n - 1; z++)
            for (int y = 1; y < n - 1; y++)
                for (int x = 1; x < n - 1; x++)
                    v[z][y][x] = 0.4 * u[z][y][x] + 0.1 * (u[z - 1][y][x] + u[z + 1][y][x] + u[z][y - 1][x] +
                                                           u[z][y + 1][x] + u[z][y][x - 1] + u[z][y][x + 1]);
        for (int z = 1; z < n - 1; z++)
            for (int y = 1; y < n - 1; y++)
                for (int x = 1; x < n - 1; x++)
                    u[z][y][x] = 0.4 * v[z][y][x] + 0.1 * (v[z - 1][y][x] + v[z + 1][y][x] + v[z][y - 1][x] +
                                                           v[z][y + 1][x] + v[z][y][x - 1] + v[z][y][x + 1]);
    }
}
