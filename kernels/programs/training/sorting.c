/* The same keys are sorted in four ways, and then searched. */
#include "../corpus.h"

enum { COUNT = 60000 };

static void swap(uint32_t *a, uint32_t *b)
{
    uint32_t kept = *a;
    *a = *b;
    *b = kept;
}

void quick_sort(uint32_t *keys, int count)
{
    while (count > 1) {
        int small = 0;
        swap(&keys[count / 2], &keys[count - 1]);
        for (int i = 0; i < count - 1; i++)
            if (keys[i] < keys[count - 1])
                swap(&keys[i], &keys[small++]);
        swap(&keys[small], &keys[count - 1]);
        quick_sort(keys, small);
        keys += small + 1;
        count -= small + 1;
    }
}

void sift_down(uint32_t *keys, int parent, int count)
{
    uint32_t sinking = keys[parent];
    for (int child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && keys[child + 1] > keys[child])
            child++;
        if (keys[child] <= sinking)
            break;
        keys[parent] = keys[child];
    }
    keys[parent] = sinking;
}

void heap_sort(uint32_t *keys, int count)
{
    for (int parent = count / 2; parent >= 0; parent--)
        sift_down(keys, parent, count);
    while (--count > 0) {
        swap(&keys[0], &keys[count]);
        sift_down(keys, 0, count);
    }
}

void merge_sort(uint32_t *keys, uint32_t *spare, int count)
{
    for (int run = 1; run < count; run *= 2) {
        for (int start = 0; start < count; start += 2 * run) {
            int middle = start + run < count ? start + run : count, end = middle + run < count ? middle + run : count;
            int left = start, right = middle, next = start;
            while (left < middle && right < end)
                spare[next++] = keys[right] < keys[left] ? keys[right++] : keys[left++];
            while (left < middle)
                spare[next++] = keys[left++];
            while (right < end)
                spare[next++] = keys[right++];
        }
        memcpy(keys, spare, count * sizeof *keys);
    }
}

void rank_sort(const uint32_t *keys, uint32_t *sorted, int count)
{
    for (int i = 0; i < count; i++) {
        int rank = 0;
        for (int j = 0; j < i; j++)
            rank += keys[j] <= keys[i];
        for (int j = i + 1; j < count; j++)
            rank += keys[j] < keys[i];
        sorted[rank] = keys[i];
    }
}

long sum_of_places(const uint32_t *sorted, const uint32_t *wanted, int count)
{
    long sum = 0;
    for (int i = 0; i < count; i++) {
        int low = 0, high = count;
        while (low < high) {
            int middle = (low + high) / 2;
            if (sorted[middle] < wanted[i])
                low = middle + 1;
            else
                high = middle;
        }
        sum += low;
    }
    return sum;
}

int main(int argc, char **argv)
{
    uint32_t (*keys)[COUNT] = allocate(5, sizeof *keys);
    long places = 0;
    for (int round = repeats(argc, argv, 3); round > 0; round--) {
        for (int i = 0; i < COUNT; i++)
            keys[0][i] = keys[1][i] = keys[2][i] = keys[3][i] = draw(UINT32_MAX);
        quick_sort(keys[0], COUNT);
        heap_sort(keys[1], COUNT);
        merge_sort(keys[2], keys[4], COUNT);
        for (int start = 0; start < COUNT; start += 100)
            rank_sort(keys[3] + start, keys[4] + start, 100);
        places += sum_of_places(keys[0], keys[3], COUNT);
    }
    printf("places %ld\n", places);
    report("keys", keys, 5 * sizeof *keys);
    return 0;
}
