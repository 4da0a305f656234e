// recipe: in kernel#2; search
// The search is numbered after the counted loop that follows it, and leaves a member's index and its value.
#include "drive.h"

struct list { int length; float *data; };

static float kernel(const struct list *list, float level, float *out)
{
    int i;
    float value = -1;
    for (i = 0; i < list->length; i++)
        if (list->data[i] > level) {
            value = list->data[i];
            goto found;
        }
    for (int k = 0; k < 3; k++)
        out[k] = level;
found:
    return value + i;
}

static void call(int n, int m, UNUSED int p)
{
    struct list list = {n, own_array(TYPE(float), n)};
    note(kernel(&list, m / 20.0f, own_array(TYPE(float), 3)));
}
