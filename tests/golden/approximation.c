// recipe: target sse2; fp fast; vectorize i; approximate
float logf(float);

void kernel(float *y, const float *x)
{
    for (int i = 0; i < 4; i++)
        y[i] = logf(x[i]);
}
