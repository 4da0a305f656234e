/* Queens by backtracking, Conway's life on a torus, and the flipping of pancakes. */
#include "../corpus.h"

enum { SIDE = 96, QUEENS = 9, PANCAKES = 8 };

int place_queens(int *columns, int row)
{
    int solutions = row == QUEENS;
    for (int column = 0; row < QUEENS && column < QUEENS; column++) {
        int other = 0;
        while (other < row && columns[other] != column && abs(columns[other] - column) != row - other)
            other++;
        if (other == row) {
            columns[row] = column;
            solutions += place_queens(columns, row + 1);
        }
    }
    return solutions;
}

void live(uint8_t now[SIDE][SIDE], uint8_t next[SIDE][SIDE])
{
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            int around = -now[y][x];
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++)
                    around += now[(y + dy + SIDE) % SIDE][(x + dx + SIDE) % SIDE];
            next[y][x] = around == 3 || (around == 2 && now[y][x]);
        }
}

static void reverse(int *low, int *high)
{
    for (; low < high; low++, high--) {
        int kept = *low;
        *low = *high;
        *high = kept;
    }
}

int count_flips(const int *order)
{
    int pile[PANCAKES], flips = 0;
    memcpy(pile, order, sizeof pile);
    for (; pile[0] != 0; flips++)
        reverse(pile, pile + pile[0]);
    return flips;
}

int next_order(int *order)
{
    int rise = PANCAKES - 2, larger = PANCAKES - 1;
    while (rise >= 0 && order[rise] > order[rise + 1])
        rise--;
    if (rise >= 0) {
        while (order[larger] < order[rise])
            larger--;
        int kept = order[rise];
        order[rise] = order[larger];
        order[larger] = kept;
    }
    reverse(order + rise + 1, order + PANCAKES - 1);
    return rise >= 0;
}

int main(int argc, char **argv)
{
    static uint8_t worlds[2][SIDE][SIDE];
    int columns[QUEENS], order[PANCAKES];
    long solutions = 0, flips = 0;
    for (int cell = 0; cell < SIDE * SIDE; cell++)
        worlds[0][cell / SIDE][cell % SIDE] = draw(3) == 0;
    for (int i = 0; i < PANCAKES; i++)
        order[i] = i;
    for (int round = repeats(argc, argv, 16); round > 0; round--) {
        solutions += place_queens(columns, 0);
        for (int generation = 0; generation < 8; generation++)
            live(worlds[generation % 2], worlds[1 - generation % 2]);
        do
            flips += count_flips(order);
        while (next_order(order));
    }
    printf("solutions %ld\nflips %ld\n", solutions, flips);
    report("world", worlds, sizeof worlds);
    return 0;
}
