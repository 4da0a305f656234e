/* Keeps the arguments of a few calls of each region, drawn by their shares of its time, whether or not the guard passes. */

enum { MOST_OBSERVED_REGIONS = 1 << 12, KEPT_OBSERVATIONS = 32, MOST_OBSERVED_VALUES = 64 };

struct observation {
    int count;
    long long values[MOST_OBSERVED_VALUES];
};

/* By region, shared by all of the program's threads and processes. Null unless observations are wanted. */
static struct reservoir {
    int64_t total;
    struct observation kept[KEPT_OBSERVATIONS];
} *reservoirs;

/* Those of the thread's open calls, by their depths. */
static __thread struct observation open_observations[MOST_OPEN_CALLS + 1];

static void observe(int depth, int count, const long long *values)
{
    struct observation *observation = &open_observations[depth];
    observation->count = count < MOST_OBSERVED_VALUES ? count : MOST_OBSERVED_VALUES;
    memcpy(observation->values, values, observation->count * sizeof *values);
}

/* Each place takes the call with the chance that is its share of the time so far. */
static void keep_observation(int depth, int region, int64_t nanoseconds)
{
    static __thread uint64_t random;
    if (!reservoirs || region >= MOST_OBSERVED_REGIONS || open_observations[depth].count == 0)
        return;
    uint64_t weight = nanoseconds + 1, total = __atomic_add_fetch(&reservoirs[region].total, weight, __ATOMIC_RELAXED);
    for (int place = 0; place < KEPT_OBSERVATIONS; place++) {
        random = random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        if ((random >> 12) % total < weight)
            reservoirs[region].kept[place] = open_observations[depth];
    }
}

static void report_observations(void)
{
    for (int region = 0; reservoirs && region < tallies->region_count && region < MOST_OBSERVED_REGIONS; region++)
        for (int place = 0; reservoirs[region].total && place < KEPT_OBSERVATIONS; place++) {
            const struct observation *kept = &reservoirs[region].kept[place];
            char values[MOST_OBSERVED_VALUES * 22] = "", *end = values;
            for (int at = 0; at < kept->count; at++)
                end += sprintf(end, " %lld", kept->values[at]);
            say("observed %d%s", region, values);
        }
}
