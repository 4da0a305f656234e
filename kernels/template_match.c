/* The sum of absolute differences between a square patch and each window of an image. */
#include <stdint.h>
#include <stdlib.h>

#pragma nestune size(height=600, width=800, side=16)
void template_match(int height, int width, int side, int32_t *cost, const uint8_t *image, const uint8_t *patch)
{
    for (int y = 0; y + side <= height; y++)
        for (int x = 0; x + side <= width; x++) {
            int32_t sum = 0;
            for (int dy = 0; dy < side; dy++)
                for (int dx = 0; dx < side; dx++)
                    sum += abs(image[(y + dy) * width + x + dx] - patch[dy * side + dx]);
            cost[y * width + x] = sum;
        }
}
