#ifndef DISTANCES_H
#define DISTANCES_H

static inline float square(float x) { return x * x; }

/* D[i][j] becomes the squared distance between point i of P and point j of Q. Each has n points of d coordinates. */
void distances(int n, int d, float D[n][n], float P[n][d], float Q[n][d]);

#endif
