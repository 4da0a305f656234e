/* Text is compressed by matches with earlier text, a move-to-front list and an adaptive binary range coder. */
#include "../corpus.h"

enum { SIZE = 120000, HASHES = 1 << 11, LONGEST = 130, WINDOW = 1 << 15 };

static int latest[HASHES], earlier[SIZE];

static void write_text(uint8_t *text)
{
    static char words[600][10];
    for (int word = 0; word < 600; word++)
        for (int length = 2 + draw(7); length-- > 0;)
            words[word][length] = 'a' + draw(1 + draw(26));
    for (int at = 0; at < SIZE - 12;)
        at += sprintf((char *)text + at, "%s ", words[draw(1 + draw(600))]);
}

static int hash(const uint8_t *text)
{
    return (text[0] * 961 + text[1] * 31 + text[2]) % HASHES;
}

int longest_match(const uint8_t *text, int at, int *distance)
{
    int best = 0, most = SIZE - at < LONGEST ? SIZE - at : LONGEST, tries = 48;
    for (int from = latest[hash(text + at)]; from > 0 && at - from < WINDOW && tries-- > 0; from = earlier[from]) {
        int length = 0;
        while (length < most && text[from + length] == text[at + length])
            length++;
        if (length > best) {
            best = length;
            *distance = at - from;
        }
    }
    return best;
}

int find_matches(const uint8_t *text, uint8_t *out)
{
    int size = 0;
    memset(latest, 0, sizeof latest);
    for (int at = 0; at < SIZE - 3;) {
        int distance = 0, length = longest_match(text, at, &distance);
        if (length < 4) {
            out[size++] = text[at];
            length = 1;
        } else {
            out[size++] = 124 + length;
            out[size++] = distance >> 8;
            out[size++] = distance & 255;
        }
        for (; length > 0 && at < SIZE - 3; length--, at++) {
            earlier[at] = latest[hash(text + at)];
            latest[hash(text + at)] = at;
        }
    }
    return size;
}

void move_to_front(uint8_t *bytes, int size)
{
    uint8_t list[256];
    for (int i = 0; i < 256; i++)
        list[i] = i;
    for (int i = 0; i < size; i++) {
        uint8_t carried = list[0];
        int rank = 0;
        while (carried != bytes[i]) {
            uint8_t next = list[++rank];
            list[rank] = carried;
            carried = next;
        }
        list[0] = carried;
        bytes[i] = rank;
    }
}

int range_code(const uint8_t *bytes, int size, uint8_t *out)
{
    uint16_t chance[256];
    uint32_t low = 0, high = UINT32_MAX;
    int written = 0;
    for (int i = 0; i < 256; i++)
        chance[i] = 2048;
    for (int i = 0; i < size; i++)
        for (int shift = 7, context = 1; shift >= 0; shift--) {
            int bit = bytes[i] >> shift & 1;
            uint32_t middle = low + ((high - low) >> 12) * chance[context];
            if (bit) {
                high = middle;
                chance[context] += (4096 - chance[context]) >> 5;
            } else {
                low = middle + 1;
                chance[context] -= chance[context] >> 5;
            }
            context = 2 * context + bit;
            for (; (low ^ high) >> 24 == 0; low <<= 8, high = high << 8 | 255)
                out[written++] = low >> 24;
        }
    return written;
}

int main(int argc, char **argv)
{
    uint8_t *text = allocate(SIZE, 1), *matches = allocate(SIZE, 1), *coded = allocate(SIZE, 2);
    int size = 0;
    write_text(text);
    for (int round = repeats(argc, argv, 7); round > 0; round--) {
        size = find_matches(text, matches);
        move_to_front(matches, size);
        size = range_code(matches, size, coded);
    }
    report("coded", coded, size);
    return 0;
}
