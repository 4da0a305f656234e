// recipe: target avx2; jam i 2
void kernel(float y[8][8], const float *x)
{
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++) {
            y[i][j] = x[j < 8 ? j : 7];
            if (j > 0)
                y[i][j] += 1;
        }
}
