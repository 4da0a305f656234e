// recipe: target avx2; pad a 1
void kernel(float a[4][8])
{
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 8; j++)
            a[i][j] += 1;
}
