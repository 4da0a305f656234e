/* Causal attention scores: in each head, the scaled product of each query with every key up to its own. */
#pragma nestune size(heads=8, tokens=768, width=64)
void attention(int heads, int tokens, int width, float *score, const float *query, const float *key)
{
    for (int h = 0; h < heads; h++)
        for (int q = 0; q < tokens; q++)
            for (int k = 0; k <= q; k++) {
                float dot = 0.0f;
                for (int d = 0; d < width; d++)
                    dot += query[(h * tokens + q) * width + d] * key[(h * tokens + k) * width + d];
                score[(h * tokens + q) * tokens + k] = 0.125f * dot;
            }
}
