/* Searches, shortest paths, components and ranks on one sparse random graph. */
#include "../corpus.h"

enum { NODES = 8000, MOST_EDGES = 16 * NODES };

static int first[NODES + 1], target[MOST_EDGES], weight[MOST_EDGES];

struct entry {
    int distance, node;
};

void breadth_first(int source, int *depth, int *queue)
{
    int head = 0, tail = 0;
    memset(depth, -1, NODES * sizeof *depth);
    depth[queue[tail++] = source] = 0;
    while (head < tail) {
        int node = queue[head++];
        for (int edge = first[node]; edge < first[node + 1]; edge++)
            if (depth[target[edge]] < 0)
                depth[queue[tail++] = target[edge]] = depth[node] + 1;
    }
}

struct entry take_nearest(struct entry *heap, int size)
{
    struct entry nearest = heap[0], last = heap[--size];
    int at = 0;
    for (int child = 1; child < size; at = child, child = 2 * at + 1) {
        child += child + 1 < size && heap[child + 1].distance < heap[child].distance;
        if (heap[child].distance >= last.distance)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return nearest;
}

void shortest_paths(int source, int *distance, struct entry *heap)
{
    int size = 1;
    memset(distance, 127, NODES * sizeof *distance);
    heap[0] = (struct entry){distance[source] = 0, source};
    while (size > 0) {
        struct entry from = take_nearest(heap, size--);
        if (from.distance > distance[from.node])
            continue;
        for (int edge = first[from.node]; edge < first[from.node + 1]; edge++) {
            struct entry to = {from.distance + weight[edge], target[edge]};
            if (to.distance >= distance[to.node])
                continue;
            distance[to.node] = to.distance;
            int at = size++;
            for (; at > 0 && heap[(at - 1) / 2].distance > to.distance; at = (at - 1) / 2)
                heap[at] = heap[(at - 1) / 2];
            heap[at] = to;
        }
    }
}

static int root(int *parent, int node)
{
    while (parent[node] != node)
        node = parent[node] = parent[parent[node]];
    return node;
}

int components(int heaviest, int *parent)
{
    int count = NODES;
    for (int node = 0; node < NODES; node++)
        parent[node] = node;
    for (int node = 0; node < NODES; node++)
        for (int edge = first[node]; edge < first[node + 1]; edge++)
            if (weight[edge] <= heaviest) {
                int a = root(parent, node), b = root(parent, target[edge]);
                count -= a != b;
                parent[a] = b;
            }
    return count;
}

void spread_ranks(const float *rank, float *next)
{
    for (int node = 0; node < NODES; node++) {
        float sum = 0;
        for (int edge = first[node]; edge < first[node + 1]; edge++)
            sum += rank[target[edge]];
        next[node] = 0.15f + 0.85f * sum / (first[node + 1] - first[node]);
    }
}

int main(int argc, char **argv)
{
    static int results[3][NODES];
    static float ranks[2][NODES];
    struct entry *heap = allocate(MOST_EDGES, sizeof *heap);
    long total = 0;
    for (int node = 0; node < NODES; node++) {
        first[node + 1] = first[node] + 1 + draw(15);
        for (int edge = first[node]; edge < first[node + 1]; edge++) {
            target[edge] = draw(NODES);
            weight[edge] = 1 + draw(100);
        }
    }
    for (int round = repeats(argc, argv, 30); round > 0; round--) {
        breadth_first(round % NODES, results[0], results[2]);
        shortest_paths(round % NODES, results[1], heap);
        total += components(20 + round % 30, results[2]);
        for (int sweep = 0; sweep < 6; sweep++)
            spread_ranks(ranks[sweep % 2], ranks[1 - sweep % 2]);
    }
    printf("components %ld\n", total);
    report("paths", results, sizeof results);
    report("ranks", ranks, sizeof ranks);
    return 0;
}
