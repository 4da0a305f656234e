/* A linear solver, a Fourier transform, a polynomial at many points, and an escape-time fractal. */
#include "../corpus.h"
#include <math.h>

enum { ORDER = 160, POINTS = 4096, SIDE = 64 };

void eliminate(int n, double a[n][n])
{
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            a[i][k] /= a[k][k];
            for (int j = k + 1; j < n; j++)
                a[i][j] -= a[i][k] * a[k][j];
        }
}

/* The results are in bit-reversed order. */
void fourier(int n, double *re, double *im, const double *cosine, const double *sine)
{
    for (int half = n / 2, stride = 1; half > 0; half /= 2, stride *= 2)
        for (int start = 0; start < n; start += 2 * half)
            for (int k = 0; k < half; k++) {
                int a = start + k, b = a + half;
                double x = re[a] - re[b], y = im[a] - im[b];
                re[a] = 0.5 * (re[a] + re[b]);
                im[a] = 0.5 * (im[a] + im[b]);
                re[b] = x * cosine[k * stride] + y * sine[k * stride];
                im[b] = y * cosine[k * stride] - x * sine[k * stride];
            }
}

void evaluate_polynomial(int degree, const double *coefficients, int count, const double *x, double *y)
{
    for (int i = 0; i < count; i++) {
        double value = 0;
        for (int power = degree; power >= 0; power--)
            value = value * x[i] + coefficients[power];
        y[i] = value;
    }
}

int escape_time(double real, double imaginary)
{
    double x = 0, y = 0;
    int steps = 0;
    for (; steps < 200 && x * x + y * y < 4; steps++) {
        double next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
    }
    return steps;
}

int main(int argc, char **argv)
{
    static double matrix[ORDER][ORDER], factors[ORDER][ORDER], cosine[POINTS], sine[POINTS], signal[2][POINTS];
    long steps = 0;
    for (int i = 0; i < ORDER; i++)
        for (int j = 0; j < ORDER; j++)
            matrix[i][j] = draw(1000) / 1000.0 + (i == j) * ORDER;
    for (int i = 0; i < POINTS; i++) {
        cosine[i] = cos(2 * acos(-1) * i / POINTS);
        sine[i] = sin(2 * acos(-1) * i / POINTS);
    }
    for (int round = repeats(argc, argv, 30); round > 0; round--) {
        memcpy(factors, matrix, sizeof matrix);
        eliminate(ORDER, factors);
        for (int row = 0; row < 8; row++) {
            evaluate_polynomial(20 + row, factors[row], POINTS, cosine, signal[row % 2]);
            fourier(POINTS, signal[0], signal[1], cosine, sine);
        }
        for (int pixel = 0; pixel < SIDE * SIDE; pixel++)
            steps += escape_time(3.0 * (pixel % SIDE) / SIDE - 2, 3.0 * (pixel / SIDE + round % 2) / SIDE - 1.5);
    }
    printf("steps %ld\n", steps);
    report("factors", factors, sizeof factors);
    report("signal", signal, sizeof signal);
    return 0;
}
