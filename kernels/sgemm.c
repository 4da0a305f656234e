/* C = A B in single precision, for flat matrices of any shape. */
#pragma nestune size(m=600, n=600, depth=600)
void sgemm(int m, int n, int depth, float *c, const float *a, const float *b)
{
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0.0f;
            for (int k = 0; k < depth; k++)
                sum += a[i * depth + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}
