/* Reads of a genome are complemented, aligned locally, profiled by their short words, and clustered. */
#include "../corpus.h"

enum { READS = 200, LENGTH = 150, WORDS = 64, CLUSTERS = 12 };

void reverse_complement(const char *read, char *out, int length)
{
    for (int i = 0; i < length; i++)
        switch (read[length - 1 - i]) {
        case 'A': out[i] = 'T'; break;
        case 'C': out[i] = 'G'; break;
        case 'G': out[i] = 'C'; break;
        default: out[i] = 'A';
        }
}

int align(const char *a, const char *b, int length)
{
    int row[LENGTH + 1] = {0}, best = 0;
    for (int i = 0; i < length; i++)
        for (int j = 1, diagonal = 0; j <= length; j++) {
            int score = diagonal + (a[i] == b[j - 1] ? 2 : -1);
            if (row[j] - 2 > score)
                score = row[j] - 2;
            if (row[j - 1] - 2 > score)
                score = row[j - 1] - 2;
            diagonal = row[j];
            row[j] = score > 0 ? score : 0;
            if (score > best)
                best = score;
        }
    return best;
}

void count_words(const char *read, int length, int *counts)
{
    unsigned word = 0;
    memset(counts, 0, WORDS * sizeof *counts);
    for (int i = 0; i < length; i++) {
        word = (4 * word + (read[i] == 'A' ? 0 : read[i] == 'C' ? 1 : read[i] == 'G' ? 2 : 3)) % WORDS;
        counts[word] += i >= 2;
    }
}

int nearest_centre(const int *profile, int centres[][WORDS], int count)
{
    int nearest = 0, least = INT32_MAX;
    for (int centre = 0; centre < count; centre++) {
        int distance = 0;
        for (int word = 0; word < WORDS; word++)
            distance += abs(profile[word] - centres[centre][word]);
        if (distance < least) {
            least = distance;
            nearest = centre;
        }
    }
    return nearest;
}

int main(int argc, char **argv)
{
    static char reads[READS][LENGTH];
    static int profiles[READS][WORDS];
    long total = 0;
    for (int at = 0; at < READS * LENGTH; at++)
        reads[at / LENGTH][at % LENGTH] = "ACGT"[draw(4)];
    for (int round = repeats(argc, argv, 150); round > 0; round--)
        for (int read = 0; read < READS; read++) {
            char other[LENGTH];
            reverse_complement(reads[read], other, LENGTH);
            count_words(other, LENGTH, profiles[read]);
            total += nearest_centre(profiles[read], profiles + round % 50, CLUSTERS + round % 40);
            if (read % 50 == 0)
                total += align(other, reads[round % READS], LENGTH);
        }
    printf("total %ld\n", total);
    return 0;
}
