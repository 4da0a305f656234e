/* A 3 by 3 convolution layer with a rectifier, on tensors whose channels are innermost. */
#pragma nestune size(side=58, inputs=64, outputs=64)
void conv_layer(int side, int inputs, int outputs, float out[side][side][outputs], float in[side][side][inputs],
                float weight[3][3][inputs][outputs])
{
    for (int y = 0; y < side - 2; y++)
        for (int x = 0; x < side - 2; x++)
            for (int o = 0; o < outputs; o++) {
                float sum = 0.0f;
                for (int dy = 0; dy < 3; dy++)
                    for (int dx = 0; dx < 3; dx++)
                        for (int i = 0; i < inputs; i++)
                            sum += in[y + dy][x + dx][i] * weight[dy][dx][i][o];
                out[y][x][o] = sum > 0.0f ? sum : 0.0f;
            }
}
