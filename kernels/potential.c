/* The electric potential of point charges at each probe, softened so that it stays finite. */
#include <math.h>

struct charge {
    float x, y, z, strength;
};

#pragma nestune size(probes=6000, count=6000)
void potential(int probes, int count, float *out, const struct charge *probe, const struct charge *charges)
{
    for (int p = 0; p < probes; p++) {
        float sum = 0.0f;
        for (int c = 0; c < count; c++) {
            float dx = probe[p].x - charges[c].x, dy = probe[p].y - charges[c].y, dz = probe[p].z - charges[c].z;
            sum += charges[c].strength / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        }
        out[p] = sum;
    }
}
