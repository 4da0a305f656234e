// recipe: target avx2; pack b before i
void kernel(float c[4][8], const float b[8][2])
{
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 8; j++)
            c[i][j] += b[j][0];
}
