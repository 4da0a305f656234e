// recipe: target sse2; vectorize i 4
void kernel(int *total, const int *x, const int *y)
{
    for (int row = 0; row < 100; row++) {
        int first = 0, second = 0;
        for (int i = 0; i < 4; i++) {
            first += x[4 * row + i];
            second += y[4 * row + i];
        }
        total[row] = first + second;
    }
}
