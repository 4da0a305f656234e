// recipe: target sse2; search
void kernel(int n, int *at, const short (*x)[16])
{
    for (int r = 0; r < n; r++) {
        int i = 0;
        while (x[r][i] > 0)
            i++;
        at[r] = i;
    }
}
