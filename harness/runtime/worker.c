/* A child of the stopped program. It runs either variants or the program's own code for the region, and a crash or a
   hang costs nothing but itself. */

/* A sample repeats a short region until it has taken this long. */
enum { SAMPLE_NANOSECONDS = 1000000 };
enum { MOST_VARIANTS = 2, MOST_PARTS = 256 };
enum { VARIANT_STACK_BYTES = 64 << 20 };

typedef int trial_function(const void *arguments, void (*lap)(int part));

static struct {
    struct footprint *footprint;
    /* Images of the written arrays: at the region's entry, and as the original leaves them. */
    char *before, *reference;
    size_t bytes;
    /* The program's rounding mode, traps and treatment of denormal numbers. */
    fenv_t environment;
    /* Whether each run finds its large arrays in memory, and not in a cache. */
    int has_cold_caches;
} stopped;

/* The program, paused inside nestune_begin. It can go on from there many times, given its stack back each time. */
static struct {
    ucontext_t entry, runtime;
    char *stack, *saved_stack;
    /* The part of the stack that a run changes. */
    size_t first, end;
    int has_run, is_running, may_go_fast;
    int64_t started, elapsed;
} site;

/* Thread-local, and so never in the watched margin of one of the program's static arrays. */
static __thread struct {
    int64_t since, spent[MOST_PARTS];
    int part, parts;
} laps;

static void lap(int part)
{
    int64_t now = nanoseconds();
    laps.part = part < 0 ? 0 : part < MOST_PARTS ? part : MOST_PARTS - 1;
    laps.parts = laps.part < laps.parts ? laps.parts : laps.part + 1;
    laps.spent[laps.part] += now - laps.since;
    laps.since = now;
}

static void run_site(int may_go_fast)
{
    if (site.has_run)
        memcpy(site.stack + site.first, site.saved_stack + site.first, site.end - site.first);
    site.may_go_fast = may_go_fast;
    site.is_running = 1;
    fesetenv(&stopped.environment);
    swapcontext(&site.runtime, &site.entry);
    fesetenv(FE_DFL_ENV);
    laps.spent[0] += site.elapsed;
    while (!site.has_run && site.first < site.end && site.stack[site.first] == site.saved_stack[site.first])
        site.first++;
    while (!site.has_run && site.first < site.end && site.stack[site.end - 1] == site.saved_stack[site.end - 1])
        site.end--;
    site.has_run = 1;
}

/* The alarm's default action ends the worker. Zero disarms it. */
static void set_time_limit(long long microseconds)
{
    struct itimerval limit = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &limit, NULL);
}

/* Runs a variant, or the site if there is none. Gives the number of runs, or 0 if the variant had no scratch memory. */
static long take_sample(trial_function *variant, int may_go_fast, long long limit)
{
    memset(&laps, 0, sizeof laps);
    laps.parts = 1;
    long runs = 0;
    int64_t started = 0;
    do {
        copy_image(stopped.footprint, FROM_IMAGE, stopped.before);
        if (stopped.has_cold_caches)
            evict(stopped.footprint);
        if (runs++ == 0) {
            set_time_limit(limit);
            started = nanoseconds();
        }
        if (variant) {
            fesetenv(&stopped.environment);
            laps.since = nanoseconds();
            if (!variant(stopped.footprint->arguments, lap))
                runs = 0;
            lap(laps.part);
            fesetenv(FE_DFL_ENV);
        } else {
            run_site(may_go_fast);
        }
    } while (runs > 0 && nanoseconds() - started < SAMPLE_NANOSECONDS);
    set_time_limit(0);
    return runs;
}

static void report_sample(long runs)
{
    char times[MESSAGE_BYTES] = "";
    for (int part = 0, length = 0; part < laps.parts; part++)
        length += sprintf(times + length, " %lld", (long long)laps.spent[part]);
    runs ? say("timed %ld%s", runs, times) : say("no-memory");
}

static void check_site(long long limit, struct tolerance tolerance)
{
    char complaint[MESSAGE_BYTES];
    long runs = take_sample(NULL, 1, limit);
    agrees(stopped.footprint, stopped.reference, tolerance, complaint) ? report_sample(runs) : say("wrong %s", complaint);
}

static void check_variant(trial_function *variant, long long limit, struct tolerance tolerance)
{
    const struct footprint *footprint = stopped.footprint;
    char complaint[MESSAGE_BYTES];
    uint64_t digests[footprint->array_count + 1];
    copy_image(footprint, FROM_IMAGE, stopped.before);
    EACH_ARRAY(array, footprint)
        digests[array - footprint->arrays] = neighbourhood_digest(array);

    /* Fresh pages are zero, which would hide a read of scratch memory that was never set. */
    mallopt(M_PERTURB, 1);
    long runs = take_sample(variant, 1, limit);
    mallopt(M_PERTURB, 0);
    if (runs > 0 && !agrees(footprint, stopped.reference, tolerance, complaint)) {
        say("wrong %s", complaint);
        return;
    }

    copy_image(footprint, FROM_IMAGE, stopped.before);
    EACH_ARRAY(array, footprint)
        if (digests[array - footprint->arrays] != neighbourhood_digest(array)) {
            say("wrong changed memory in or next to `%s` that the original does not write", array->name);
            return;
        }
    report_sample(runs);
}

/* OpenMP is loaded only if the program or a variant uses it. */
static void allow_threads(void *library)
{
    void (*set_levels)(int) = (void (*)(int))dlsym(library, "omp_set_max_active_levels");
    if (set_levels)
        set_levels(1);
}

static trial_function *open_variant(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    trial_function *variant = library ? (trial_function *)dlsym(library, "nestune_trial") : NULL;
    variant ? say("yes") : say("no %s", dlerror());
    if (library)
        allow_threads(library);
    return variant;
}

/* A new child's first access to each page is slow, and its first write is slower. */
static void touch_pages(void)
{
    copy_image(stopped.footprint, FROM_IMAGE, stopped.before);
    EACH_ARRAY(array, stopped.footprint)
        EACH_RUN(run, array) {
            struct mapping hull = hull_of(run, array->size);
            for (uintptr_t address = hull.start; address < hull.end; address += SMALLEST_PAGE)
                (void)*(volatile char *)address;
        }
}

/* Slots with no variant mean the site. */
static void *obey(void *unused __attribute__((unused)))
{
    trial_function *variants[MOST_VARIANTS] = {0};
    char command[MESSAGE_BYTES], *rest;
    touch_pages();
    allow_threads(RTLD_DEFAULT);
    say("yes");
    for (;;) {
        receive(command);
        if ((rest = operands_of(command, "open"))) {
            unsigned slot = strtoul(rest, &rest, 10) % MOST_VARIANTS;
            variants[slot] = open_variant(rest + 1);
        } else if ((rest = operands_of(command, "time"))) {
            trial_function *variant = variants[strtoul(rest, &rest, 10) % MOST_VARIANTS];
            report_sample(take_sample(variant, 1, strtoll(rest, &rest, 10)));
        } else if ((rest = operands_of(command, "check"))) {
            trial_function *variant = variants[strtoul(rest, &rest, 10) % MOST_VARIANTS];
            long long limit = strtoll(rest, &rest, 10);
            struct tolerance tolerance;
            tolerance.for_float = strtod(rest, &rest);
            tolerance.for_double = strtod(rest, &rest);
            variant ? check_variant(variant, limit, tolerance) : check_site(limit, tolerance);
        } else if ((rest = operands_of(command, "record"))) {
            long runs = take_sample(variants[0], 0, strtoll(rest, &rest, 10));
            copy_image(stopped.footprint, TO_IMAGE, stopped.reference);
            report_sample(runs);
        } else {
            _exit(0);
        }
    }
}

/* Variants get a thread of their own. It has its own heap, so their scratch memory leaves the bookkeeping next to the
   program's arrays alone, and its own OpenMP team, where the forked one has lost its threads. */
__attribute__((noreturn)) static void work(int runs_variants)
{
    pthread_t thread;
    pthread_attr_t attributes;
    if (!runs_variants)
        obey(NULL);
    /* The C library would reuse the stack of one of the program's threads, which may hold the region's arrays. */
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, map_memory(VARIANT_STACK_BYTES, MAP_PRIVATE | MAP_NORESERVE), VARIANT_STACK_BYTES);
    if (pthread_create(&thread, &attributes, obey, NULL) != 0)
        give_up("cannot be measured, because no thread could be started");
    pthread_join(thread, NULL);
    _exit(0);
}
