/* The size of the Sobel gradient of an 8-bit image, as a saturated sum of its two parts. */
#include <stdint.h>
#include <stdlib.h>

#pragma nestune size(height=3000, width=4000)
void sobel(int height, int width, uint8_t *edges, const uint8_t *image)
{
    for (int y = 1; y < height - 1; y++) {
        const uint8_t *above = image + (y - 1) * width, *row = above + width, *below = row + width;
        for (int x = 1; x < width - 1; x++) {
            int across = above[x + 1] + 2 * row[x + 1] + below[x + 1] - above[x - 1] - 2 * row[x - 1] - below[x - 1];
            int down = below[x - 1] + 2 * below[x] + below[x + 1] - above[x - 1] - 2 * above[x] - above[x + 1];
            int size = abs(across) + abs(down);
            edges[y * width + x] = (uint8_t)(size > 255 ? 255 : size);
        }
    }
}
