/* Each beam is a complex weighted sum of the antennas' samples. Real and imaginary parts are in separate arrays. */
#pragma nestune size(beams=64, antennas=64, samples=16000)
void beamform(int beams, int antennas, int samples, float *out_re, float *out_im, const float *w_re, const float *w_im,
              const float *x_re, const float *x_im)
{
    for (int b = 0; b < beams; b++)
        for (int t = 0; t < samples; t++) {
            float re = 0.0f, im = 0.0f;
            for (int a = 0; a < antennas; a++) {
                int w = b * antennas + a, x = a * samples + t;
                re += w_re[w] * x_re[x] - w_im[w] * x_im[x];
                im += w_re[w] * x_im[x] + w_im[w] * x_re[x];
            }
            out_re[b * samples + t] = re;
            out_im[b * samples + t] = im;
        }
}
