// recipe: target sse2; vectorize i
struct pair { float re, im; };

void kernel(struct pair *y, const float *x)
{
    for (int i = 0; i < 4; i++) {
        y[i].re = x[2 * i + 1];
        y[i].im = x[2 * i];
    }
}
