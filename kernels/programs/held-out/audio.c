/* A lossless and a lossy speech coder: linear prediction, Rice codes, and adaptive deltas. */
#include "../corpus.h"
#include <math.h>

enum { FRAME = 512, FRAMES = 100, ORDER = 10 };

void autocorrelate(const int16_t *samples, int count, int64_t *lags)
{
    for (int lag = 0; lag <= ORDER; lag++) {
        int64_t sum = 0;
        for (int i = lag; i < count; i++)
            sum += samples[i] * samples[i - lag];
        lags[lag] = sum;
    }
}

void fit_predictor(const int64_t *lags, int *taps)
{
    double weights[ORDER + 1] = {0}, error = lags[0] + 1.0;
    for (int order = 1; order <= ORDER; order++) {
        double before[ORDER + 1], reflection = lags[order];
        memcpy(before, weights, sizeof weights);
        for (int i = 1; i < order; i++)
            reflection -= before[i] * lags[order - i];
        weights[order] = reflection /= error;
        for (int i = 1; i < order; i++)
            weights[i] -= reflection * before[order - i];
        error *= 1 - reflection * reflection;
    }
    for (int i = 0; i < ORDER; i++)
        taps[i] = (int)(256 * weights[i + 1]);
}

void residuals(const int16_t *samples, int count, const int *taps, int order, int *out)
{
    for (int i = order; i < count; i++) {
        int predicted = 0;
        for (int tap = 0; tap < order; tap++)
            predicted += taps[tap] * samples[i - 1 - tap];
        out[i - order] = samples[i] - (predicted >> 8);
    }
}

int rice_code(const int *values, int count, int low_bits, uint8_t *out)
{
    uint64_t pending = 0;
    int bits = 0, size = 0;
    for (int i = 0; i < count; i++) {
        unsigned folded = values[i] < 0 ? -2 * values[i] - 1 : 2 * values[i];
        int length = (folded >> low_bits < 30 ? folded >> low_bits : 30) + 1 + low_bits;
        pending = pending << length | 1u << low_bits | (folded & ((1u << low_bits) - 1));
        for (bits += length; bits >= 8; bits -= 8)
            out[size++] = pending >> (bits - 8);
    }
    return size;
}

void delta_code(const int16_t *samples, int count, uint8_t *out)
{
    int level = 0, step = 16;
    for (int i = 0; i < count; i++) {
        int difference = samples[i] - level, size = abs(difference), code = 0, change = step / 8;
        for (int bit = 4, part = step; bit > 0; bit /= 2, part /= 2)
            if (size >= part) {
                code |= bit;
                size -= part;
                change += part;
            }
        level += difference < 0 ? -change : change;
        step = code < 4 ? step - step / 10 : step + step * (code - 3) / 4;
        step = step < 16 ? 16 : step > 20000 ? 20000 : step;
        out[i] = code | (difference < 0) << 3;
    }
}

int main(int argc, char **argv)
{
    static int16_t samples[FRAMES * FRAME];
    static uint8_t coded[FRAMES][8 * FRAME];
    long size = 0;
    for (int i = 0; i < FRAMES * FRAME; i++)
        samples[i] = (int16_t)(6000 * sin(0.03 * i) + 2000 * sin(0.21 * i) + draw(400));
    for (int round = repeats(argc, argv, 60); round > 0; round--)
        for (int frame = 0; frame < FRAMES; frame++) {
            int64_t lags[ORDER + 1];
            int taps[ORDER], errors[FRAME];
            autocorrelate(samples + frame * FRAME, FRAME, lags);
            fit_predictor(lags, taps);
            residuals(samples + frame * FRAME, FRAME, taps, ORDER, errors);
            size += rice_code(errors, FRAME - ORDER, 7, coded[frame]);
            delta_code(samples + frame * FRAME, FRAME, coded[frame] + 7 * FRAME);
        }
    printf("size %ld\n", size);
    report("coded", coded, sizeof coded);
    return 0;
}
