// recipe: at S1; vectorize i 16; at S2; vectorize j 16; at S3; vectorize k 16; split k
// The first and the last loop may run iterations twice. The second, which works in place, may not.
#include "drive.h"

static void kernel(int n, unsigned char *out, unsigned char *other, const unsigned char *in)
{
    int last = 7;
    for (int i = 0; i < n; i++)
        out[i] = (unsigned char)(in[i] + in[i + 1]);
    for (int j = 0; j < n; j++)
        out[j] = (unsigned char)(out[j] * 3 + 1);
    for (int k = 0; k < n; k++) {
        other[k] = (unsigned char)(in[k] - last);
        last = in[k];
    }
    note(last);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    const struct drive_type byte = TYPE(unsigned char);
    kernel(n, shared_array(byte, n), shared_array(byte, n), shared_array(byte, n + 1));
}
