/* Long multiplication, a sieve of primes, modular powers and greatest common divisors. */
#include "../corpus.h"

enum { LIMBS = 600, LIMIT = 300000 };

void multiply(const uint32_t *a, const uint32_t *b, int limbs, uint32_t *product)
{
    memset(product, 0, 2 * limbs * sizeof *product);
    for (int i = 0; i < limbs; i++) {
        uint64_t carry = 0;
        for (int j = 0; j < limbs; j++) {
            carry += (uint64_t)a[i] * b[j] + product[i + j];
            product[i + j] = (uint32_t)carry;
            carry >>= 32;
        }
        product[i + limbs] = (uint32_t)carry;
    }
}

int sieve(uint8_t *is_composite, int limit)
{
    int primes = 0;
    memset(is_composite, 0, limit);
    for (int prime = 2; prime * prime < limit; prime++)
        if (!is_composite[prime])
            for (int multiple = prime * prime; multiple < limit; multiple += prime)
                is_composite[multiple] = 1;
    for (int number = 2; number < limit; number++)
        primes += !is_composite[number];
    return primes;
}

uint32_t power(uint64_t base, uint32_t exponent)
{
    const uint64_t modulus = 1000000007;
    uint64_t result = 1;
    for (base %= modulus; exponent > 0; exponent >>= 1) {
        if (exponent & 1)
            result = result * base % modulus;
        base = base * base % modulus;
    }
    return (uint32_t)result;
}

uint32_t odd_common_divisor(uint32_t a, uint32_t b)
{
    while (a && b) {
        while (a % 2 == 0)
            a /= 2;
        while (b % 2 == 0)
            b /= 2;
        if (a > b)
            a -= b;
        else
            b -= a;
    }
    return a | b;
}

int main(int argc, char **argv)
{
    static uint32_t a[LIMBS], b[LIMBS], product[2 * LIMBS];
    static uint8_t is_composite[LIMIT];
    uint32_t total = 0;
    for (int round = repeats(argc, argv, 70); round > 0; round--) {
        for (int i = 0; i < LIMBS; i++) {
            a[i] = draw(UINT32_MAX);
            b[i] = draw(UINT32_MAX);
        }
        multiply(a, b, LIMBS, product);
        total += sieve(is_composite, LIMIT - round % 100);
        for (int i = 0; i < 2 * LIMBS; i++)
            total += power(product[i], a[i / 2]) + odd_common_divisor(product[i], b[i / 2]);
    }
    printf("total %u\n", total);
    return 0;
}
