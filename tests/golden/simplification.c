// recipe: target avx2; vectorize i
void kernel(int *y, const int *a, const unsigned char *c)
{
    for (int i = 0; i < 8; i++) {
        int level = c[i];
        if (level < 0)
            level = 0;
        y[i] = a[i] < level ? a[i] : level;
    }
}
