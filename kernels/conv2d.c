/* The correlation of an image with a k by k filter, wherever the filter fits. */
#pragma nestune size(height=1024, width=1024, k=7)
void conv2d(int height, int width, int k, float out[height][width], float image[height][width], float filter[k][k])
{
    for (int y = 0; y <= height - k; y++)
        for (int x = 0; x <= width - k; x++) {
            float sum = 0.0f;
            for (int dy = 0; dy < k; dy++)
                for (int dx = 0; dx < k; dx++)
                    sum += filter[dy][dx] * image[y + dy][x + dx];
            out[y][x] = sum;
        }
}
