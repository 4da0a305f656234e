// recipe: target portable; vectorize x 16
// gcc 12 would negate the constant in place of the vector, which overflows.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
void kernel(int n, unsigned char *distance, int *is_above, const signed char *a, const int *b)
{
    for (int x = 0; x < n; x++) {
        distance[x] = abs(-128 - (a[x] < 3));
        is_above[x] = -b[x] > INT_MIN;
    }
}
int main(void)
{
    static signed char a[32] = {1, 7, -5, 3};
    static unsigned char distance[32];
    static int b[32] = {4, -9, INT_MAX}, is_above[32];
    kernel(32, distance, is_above, a, b);
    for (int x = 0; x < 32; x++)
        printf("%d %d\n", distance[x], is_above[x]);
    return 0;
}
