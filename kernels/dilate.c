/* Grey-scale dilation: each pixel becomes the brightest of a square window. */
#include <stdint.h>

#pragma nestune size(height=1200, width=1600, side=7)
void dilate(int height, int width, int side, uint8_t *out, const uint8_t *image)
{
    for (int y = 0; y + side <= height; y++)
        for (int x = 0; x + side <= width; x++) {
            uint8_t brightest = 0;
            for (int dy = 0; dy < side; dy++)
                for (int dx = 0; dx < side; dx++)
                    if (image[(y + dy) * width + x + dx] > brightest)
                        brightest = image[(y + dy) * width + x + dx];
            out[y * width + x] = brightest;
        }
}
