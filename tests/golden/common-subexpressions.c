// recipe: target avx2; jam i 2
void kernel(float c[2][8], const float *x)
{
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 8; j++)
            c[i][j] += x[j];
}
