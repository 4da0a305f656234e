// recipe: target avx2; pack b before i
void kernel(float c[2][1024], const float b[1024][2])
{
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 1024; j++)
            c[i][j] += b[j][0];
}
