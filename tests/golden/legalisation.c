// recipe: target sse2; vectorize i
void kernel(int *sum, const unsigned char *a)
{
    for (int i = 0; i < 8; i++)
        *sum += a[i];
}
