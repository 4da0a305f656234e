/* The product y = A x of a flat row-major matrix and a vector. */
#pragma nestune size(rows=5000, columns=5000)
void matvec(int rows, int columns, float *y, const float *a, const float *x)
{
    for (int i = 0; i < rows; i++) {
        float sum = 0.0f;
        for (int j = 0; j < columns; j++)
            sum += a[i * columns + j] * x[j];
        y[i] = sum;
    }
}
