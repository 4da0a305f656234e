/* Checksums, an add-rotate-xor digest, and a hash table with linear probing. */
#include "../corpus.h"

enum { SIZE = 1 << 18, SLOTS = 1 << 15 };

static uint32_t remainders[256], round_constants[64];

static uint32_t rotate(uint32_t word, int bits)
{
    return word >> bits | word << (32 - bits);
}

uint32_t cyclic_check(const uint8_t *bytes, size_t size)
{
    uint32_t check = UINT32_MAX;
    while (size--)
        check = remainders[(check ^ *bytes++) & 255] ^ check >> 8;
    return ~check;
}

uint32_t weighted_sum(const uint8_t *bytes, size_t size)
{
    uint32_t plain = 1, weighted = 0;
    for (size_t start = 0; start + 4096 <= size; start += 4096) {
        weighted += 4096 * plain;
        for (int i = 0; i < 4096; i++) {
            plain += bytes[start + i];
            weighted += (4096 - i) * bytes[start + i];
        }
        plain %= 65521;
        weighted %= 65521;
    }
    return weighted << 16 | plain;
}

void digest_block(uint32_t state[8], const uint8_t *block)
{
    uint32_t words[64], v[8];
    for (int i = 0; i < 16; i++, block += 4)
        words[i] = (uint32_t)block[0] << 24 | block[1] << 16 | block[2] << 8 | block[3];
    for (int i = 16; i < 64; i++) {
        uint32_t far = words[i - 15], near = words[i - 2];
        words[i] = words[i - 16] + words[i - 7] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3)
                   + (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
    }
    for (int i = 0; i < 8; i++)
        v[i] = state[i];
    for (int i = 0; i < 64; i++) {
        uint32_t chosen = v[7] + (rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25))
                          + ((v[4] & v[5]) ^ (~v[4] & v[6])) + round_constants[i] + words[i];
        uint32_t voted = (rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22)) + ((v[0] & v[1]) | (v[2] & (v[0] | v[1])));
        v[7] = v[6], v[6] = v[5], v[5] = v[4], v[4] = v[3] + chosen;
        v[3] = v[2], v[2] = v[1], v[1] = v[0], v[0] = chosen + voted;
    }
    for (int i = 0; i < 8; i++)
        state[i] += v[i];
}

int count_distinct(const uint8_t *bytes, int size, uint32_t *slots)
{
    int distinct = 0;
    memset(slots, 0, SLOTS * sizeof *slots);
    for (int i = 0; i + 2 <= size; i += 4) {
        uint32_t key = 1 + bytes[i] * 96 + bytes[i + 1] % 96, slot = key * key * 2654435761u >> 17;
        while (slots[slot] && slots[slot] != key)
            slot = (slot + 1) % SLOTS;
        distinct += !slots[slot];
        slots[slot] = key;
    }
    return distinct;
}

int main(int argc, char **argv)
{
    uint8_t *bytes = allocate(SIZE, 1);
    uint32_t *slots = allocate(SLOTS, sizeof *slots), state[8] = {0};
    for (int i = 0; i < 256; i++) {
        remainders[i] = i;
        for (int bit = 0; bit < 8; bit++)
            remainders[i] = remainders[i] >> 1 ^ (remainders[i] & 1 ? 0xedb88320 : 0);
        round_constants[i % 64] = draw(UINT32_MAX);
    }
    for (int i = 0; i < SIZE; i++)
        bytes[i] = draw(256);
    for (int round = repeats(argc, argv, 30); round > 0; round--) {
        state[0] ^= cyclic_check(bytes, SIZE) + count_distinct(bytes, SIZE, slots);
        for (int skipped = 0; skipped < 3; skipped++)
            state[1] += weighted_sum(bytes + skipped, SIZE - skipped);
        for (int at = 0; at < SIZE; at += 64)
            digest_block(state, bytes + at);
    }
    report("state", state, sizeof state);
    return 0;
}
