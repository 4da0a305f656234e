/* Counts and times the calls of each region. The counts are shared by all of the program's threads and processes. */

enum { MOST_REGIONS = 1 << 16, MOST_OPEN_CALLS = 16 };
/* Calls are classed by their time, two classes to each doubling. */
enum { CLASSES = 96 };
/* Past so many calls, reading the clock at each would slow the program too much. The step is prime, to avoid periods. */
enum { FULLY_TIMED_CALLS = 1 << 20, TIMING_STEP = 31 };
/* The processor's clock costs a system call, so it is read at most this often. A scheduler's turns are much longer. */
enum { PROCESSOR_CLOCK_NANOSECONDS = 100000 };

struct tally {
    int64_t calls, total;
    /* Of the fully timed calls: how many are under way, the most that have been, their time, and the time during
       which any was under way. */
    int active, most_active;
    int64_t summed, busy;
    /* The guard declined its first call. */
    int is_declined;
    /* Whether its first call has been described to the end. */
    int is_first_described;
    enum { NOT_GENERATED, GENERATING, GENERATED } generation;
    /* A region that it has run within, counted from 1. */
    int within;
    int shape_count;
    struct {
        int64_t total;
        /* The class's first call, counted from 1, and the least time that one of its calls has taken. */
        int64_t first, elapsed;
    } classes[CLASSES];
};

static struct {
    int region_count;
    struct tally regions[MOST_REGIONS];
} *tallies;

struct call {
    int region;
    int64_t number;
    /* Whether the program is asked for its arguments; it is a further share of a call; no other was under way. */
    int is_described, is_share, was_alone;
    /* Whether its shape is counted. */
    int is_sampled;
    /* Whether it is of a region across calls. */
    int spans_calls;
    /* When it started, by the wall clock and by the processor's. */
    int64_t started, processor;
};

/* By the wall clock, and without the time in which the thread was pre-empted. */
struct duration {
    int64_t elapsed, used;
};

/* The last time that the thread has read its processor's clock, and what that said. */
static __thread struct {
    int64_t wall, processor;
} reading;

static int class_of(int64_t elapsed)
{
    int doublings = 63 - __builtin_clzll(elapsed | 2), class = 2 * doublings + (elapsed >> (doublings - 1) & 1);
    return class < CLASSES ? class : CLASSES - 1;
}

static void raise_to(int *shared, int value)
{
    int known = __atomic_load_n(shared, __ATOMIC_RELAXED);
    while (known < value && !__atomic_compare_exchange_n(shared, &known, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static int64_t clamped(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static int64_t processor_nanoseconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

static void note_inner_call(int region, int outer)
{
    if (tallies->regions[region].within == 0) {
        tallies->regions[region].within = outer + 1;
        raise_to(&tallies->region_count, region + 1);
    }
}

/* A profile also reads the processor's clock, so that a call which is pre-empted does not pass for a long one. */
static void start_timing(struct call *call, int is_profile)
{
    struct tally *tally = &tallies->regions[call->region];
    if (call->number < FULLY_TIMED_CALLS) {
        int active = __atomic_add_fetch(&tally->active, 1, __ATOMIC_RELAXED);
        call->was_alone = active == 1;
        raise_to(&tally->most_active, active);
    }
    call->started = nanoseconds();
    if (is_profile && call->started - reading.wall > PROCESSOR_CLOCK_NANOSECONDS) {
        reading.processor = processor_nanoseconds();
        reading.wall = call->started = nanoseconds();
    }
    call->processor = reading.processor + (call->started - reading.wall);
}

static struct duration stop_timing(const struct call *call, int is_profile)
{
    struct tally *tally = &tallies->regions[call->region];
    int64_t ended = nanoseconds(), elapsed = clamped(ended - call->started, 1, INT64_MAX), used = elapsed;
    int weight = call->number < FULLY_TIMED_CALLS ? 1 : TIMING_STEP;
    if (call->number < FULLY_TIMED_CALLS) {
        /* The call that finds none under way starts a busy spell, and the one that leaves none ends it. */
        int is_last = __atomic_sub_fetch(&tally->active, 1, __ATOMIC_RELAXED) == 0;
        __atomic_fetch_add(&tally->busy, (is_last ? ended : 0) - (call->was_alone ? call->started : 0), __ATOMIC_RELAXED);
        __atomic_fetch_add(&tally->summed, elapsed, __ATOMIC_RELAXED);
    }
    if (is_profile && elapsed > PROCESSOR_CLOCK_NANOSECONDS)
        used = clamped(processor_nanoseconds() - call->processor, 1, elapsed);
    int class = class_of(used);
    raise_to(&tallies->region_count, call->region + 1);
    __atomic_fetch_add(&tally->total, elapsed * weight, __ATOMIC_RELAXED);
    if (__atomic_fetch_add(&tally->classes[class].total, used * weight, __ATOMIC_RELAXED) == 0) {
        tally->classes[class].elapsed = elapsed;
        __atomic_store_n(&tally->classes[class].first, call->number + 1, __ATOMIC_RELEASE);
    } else if (elapsed < tally->classes[class].elapsed) {
        tally->classes[class].elapsed = elapsed;
    }
    return (struct duration){elapsed, used};
}

/* Half of the region's time is in longer calls than those of this class, and half in shorter ones. -1 if none ran. */
static int typical_class(const struct tally *tally)
{
    int64_t total = 0, below = 0;
    for (int class = 0; class < CLASSES; class++)
        total += tally->classes[class].total;
    int median = 0, typical = -1;
    while (median < CLASSES - 1 && 2 * (below += tally->classes[median].total) <= total)
        median++;
    /* Among calls that differ by noise alone, the first is the quickest to reach. */
    for (int class = median > 0 ? median - 1 : 0; class <= median + 1 && class < CLASSES; class++) {
        int64_t first = __atomic_load_n(&tally->classes[class].first, __ATOMIC_ACQUIRE);
        if (first > 0 && (typical < 0 || first < tally->classes[typical].first))
            typical = class;
    }
    return typical;
}

/* How long any of the region's calls was under way. A spell that has not ended leaves only bounds on that. */
static int64_t busy_nanoseconds(const struct tally *tally)
{
    int64_t summed = tally->summed, least = summed / (tally->most_active > 0 ? tally->most_active : 1);
    int64_t busy = tally->active > 0 ? least : clamped(tally->busy, least, summed);
    /* Integers only, since the program may read the floating-point exception flags. */
    return summed > 0 ? tally->total / 1024 * (busy * 1024 / summed) + tally->total % 1024 : tally->total;
}

static void report_region(int region)
{
    const struct tally *tally = &tallies->regions[region];
    int typical = typical_class(tally);
    if (tally->within > 0)
        say("within %d %d", region, tally->within - 1);
    if (typical >= 0)
        say("region %d %lld %lld %lld %lld %lld", region, (long long)tally->calls, (long long)busy_nanoseconds(tally),
            (long long)tally->total, (long long)tally->classes[typical].first - 1,
            (long long)tally->classes[typical].elapsed);
}
