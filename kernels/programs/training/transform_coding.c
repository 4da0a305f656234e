/* A block image codec: colour conversion, a cosine transform, quantisation and run-length codes. */
#include "../corpus.h"
#include <math.h>

enum { WIDTH = 256, HEIGHT = 192, PIXELS = WIDTH * HEIGHT };

static int basis[8][8], step[64], zigzag[64];

static void make_tables(void)
{
    int next = 0;
    for (int u = 0; u < 8; u++)
        for (int x = 0; x < 8; x++) {
            basis[u][x] = (int)lround(1024 * (u ? 0.5 : sqrt(0.125)) * cos((2 * x + 1) * u * acos(-1) / 16));
            step[8 * u + x] = 4 + 2 * (u + x);
        }
    for (int diagonal = 0; diagonal < 15; diagonal++)
        for (int row = 0; row < 8; row++)
            if (diagonal - row >= 0 && diagonal - row < 8)
                zigzag[next++] = 8 * row + diagonal - row;
}

void to_planes(const uint8_t *rgb, int16_t *luma, int16_t *blue, int16_t *red, int count)
{
    for (int i = 0; i < count; i++, rgb += 3) {
        int y = (77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2]) >> 8;
        luma[i] = y - 128;
        blue[i] = (rgb[2] - y) * 144 / 256;
        red[i] = (rgb[0] - y) * 183 / 256;
    }
}

void forward_transform(const int16_t *pixels, int stride, int *block)
{
    int rows[8][8];
    for (int y = 0; y < 8; y++)
        for (int u = 0; u < 8; u++) {
            int sum = 0;
            for (int x = 0; x < 8; x++)
                sum += basis[u][x] * pixels[y * stride + x];
            rows[y][u] = sum >> 7;
        }
    for (int v = 0; v < 8; v++)
        for (int u = 0; u < 8; u++) {
            int sum = 0;
            for (int y = 0; y < 8; y++)
                sum += basis[v][y] * rows[y][u];
            block[8 * v + u] = sum >> 13;
        }
}

void quantise(int *block)
{
    for (int i = 0; i < 64; i++) {
        int level = (abs(block[i]) + step[i] / 2) / step[i];
        block[i] = block[i] < 0 ? -level : level;
    }
}

int coded_bits(const int *block)
{
    int bits = 4, zeros = 0;
    for (int i = 0; i < 64; i++) {
        int level = abs(block[zigzag[i]]);
        if (level == 0) {
            zeros++;
            continue;
        }
        for (zeros++; zeros > 0; zeros >>= 1)
            bits += 2;
        for (; level > 0; level >>= 1)
            bits += 2;
    }
    return bits;
}

void reconstruct(const int *block, uint8_t *pixels, int stride)
{
    int columns[8][8] = {{0}};
    for (int v = 0; v < 8; v++)
        for (int y = 0; y < 8; y++)
            for (int u = 0; u < 8; u++)
                columns[y][u] += basis[v][y] * block[8 * v + u] * step[8 * v + u];
    for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++) {
            int sum = 0;
            for (int u = 0; u < 8; u++)
                sum += basis[u][x] * (columns[y][u] >> 7);
            sum = (sum >> 13) + 128;
            pixels[y * stride + x] = sum < 0 ? 0 : sum > 255 ? 255 : sum;
        }
}

int main(int argc, char **argv)
{
    uint8_t *rgb = allocate(PIXELS, 3), *decoded = allocate(PIXELS, 3);
    int16_t *planes = allocate(3 * PIXELS, sizeof *planes);
    long bits = 0;
    make_tables();
    for (int i = 0; i < 3 * PIXELS; i++)
        rgb[i] = (i / 3 % WIDTH + i / 3 / WIDTH * (i % 3)) % 200 + draw(48);
    for (int frame = repeats(argc, argv, 24); frame > 0; frame--) {
        to_planes(rgb, planes, planes + PIXELS, planes + 2 * PIXELS, PIXELS);
        for (int y = 0; y < 3 * HEIGHT; y += 8)
            for (int x = 0; x < WIDTH; x += 8) {
                int block[64];
                forward_transform(planes + y * WIDTH + x, WIDTH, block);
                quantise(block);
                bits += coded_bits(block);
                reconstruct(block, decoded + y * WIDTH + x, WIDTH);
            }
    }
    printf("bits %ld\n", bits);
    report("decoded", decoded, 3 * PIXELS);
    return 0;
}
