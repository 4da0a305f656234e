/* One second-order low-pass section, in transposed direct form, run on each of several interleaved channels. */
#pragma nestune size(channels=64, samples=100000)
void biquads(int channels, int samples, float *out, const float *in)
{
    for (int c = 0; c < channels; c++) {
        float s1 = 0.0f, s2 = 0.0f;
        for (int t = 0; t < samples; t++) {
            float x = in[t * channels + c];
            float y = 0.2f * x + s1;
            s1 = 0.4f * x + 0.4f * y + s2;
            s2 = 0.2f * x - 0.2f * y;
            out[t * channels + c] = y;
        }
    }
}
