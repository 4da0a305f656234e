/* The functions that an instrumented program calls around each region. NESTUNE_TASK says what to do:
   `profile FOLDER` times every region, and `capture REGION CALL` stops at one call. A program that a simulator runs
   has its task built in: it ends `up-to REGION CALL` or `through REGION CALL`, or does `both` by forking. */

extern const char nestune_task[] __attribute__((weak));

enum { MOST_REGIONS = 1 << 16 };
/* Past so many calls, reading the clock at each would slow the program too much. The step is prime, to avoid periods. */
enum { FULLY_TIMED_CALLS = 1 << 20, TIMING_STEP = 31 };
/* The output of a first call that takes this long is stored, so that it need not be computed again. */
enum { STORED_FROM_NANOSECONDS = 100000000 };

struct region {
    struct footprint footprint;
    int64_t calls, total, heaviest, heaviest_call;
};

static struct region *regions;
static int region_count;
static pthread_mutex_t tallying = PTHREAD_MUTEX_INITIALIZER;

static struct {
    enum { IDLE, PROFILE, CAPTURE, UP_TO, THROUGH, BOTH } kind;
    char *folder;
    int region;
    long long call;
    pid_t process;
} task;

static __thread struct {
    int region;
    int64_t number, started;
} call;

__attribute__((constructor(101))) static void start(void)
{
    char *text = nestune_task ? (char *)nestune_task : getenv("NESTUNE_TASK"), *rest;
    if (!text)
        return;
    if (!nestune_task)
        open_channel();
    /* Crashes are expected, and must not leave files in the user's folder. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    regions = map_memory(MOST_REGIONS * sizeof *regions, MAP_PRIVATE);
    task.process = getpid();
    if ((rest = operands_of(text, "profile"))) {
        task.kind = PROFILE;
        task.folder = allocated(strdup(rest));
    } else if (sscanf(text, "capture %d %lld", &task.region, &task.call) == 2) {
        task.kind = CAPTURE;
    } else if (sscanf(text, "%*s %d %lld", &task.region, &task.call) == 2) {
        task.kind = operands_of(text, "up-to") ? UP_TO : operands_of(text, "both") ? BOTH : THROUGH;
    }
    unsetenv("NESTUNE_TASK");
    if (!nestune_task)
        say("started");
}

static void report_region(int index)
{
    const struct region *region = &regions[index];
    if (region->heaviest > 0 && getpid() == task.process)
        say("region %d %lld %lld %lld %lld", index, (long long)region->calls, (long long)region->total,
            (long long)region->heaviest_call, (long long)region->heaviest);
}

__attribute__((destructor(101))) static void finish(void)
{
    if (nestune_task && getpid() == task.process) {
        fputs("the program ended before the call that is to be measured\n", stderr);
        _exit(1);
    }
    for (int index = 0; index < region_count; index++)
        report_region(index);
}

static int is_named_call(void)
{
    return call.region == task.region && call.number == task.call;
}

static int is_wanted_call(void)
{
    return task.kind == CAPTURE && is_named_call();
}

int nestune_enter(int region)
{
    if (task.kind == IDLE || site.is_running)
        return 0;
    if (region < 0 || region >= MOST_REGIONS)
        give_up("has too many regions to be measured");
    call.region = region;
    call.number = __atomic_fetch_add(&regions[region].calls, 1, __ATOMIC_RELAXED);
    if (!is_wanted_call())
        return call.number == 0 && (is_synthetic || task.kind == PROFILE);
    forget(&regions[region].footprint);
    return 1;
}

void nestune_parameter(int index, long long value)
{
    struct footprint *footprint = &regions[call.region].footprint;
    *PUSH(footprint->parameters, footprint->parameter_count) = (struct parameter){index, value};
}

static void *duplicate(const void *bytes, size_t size)
{
    void *copy = allocated(malloc(size + 1));
    return size ? memcpy(copy, bytes, size) : copy;
}

void nestune_array(const char *name, int kind, int size, int flags, const void *address, int rank,
                   const long long *dimensions)
{
    struct footprint *footprint = &regions[call.region].footprint;
    struct array *array = PUSH(footprint->arrays, footprint->array_count);
    *array = (struct array){.name = name, .kind = kind, .size = size, .flags = flags, .rank = rank};
    array->address = (char *)address;
    array->dimensions = duplicate(dimensions, rank * sizeof(struct dimension));
}

void nestune_state(const void *address, long long size)
{
    nestune_array("a variable", STATE, size, WRITTEN, address, 0, NULL);
}

void nestune_accept(const void *arguments, long long size)
{
    struct footprint *footprint = &regions[call.region].footprint;
    footprint->arguments = duplicate(arguments, size);
    if (is_synthetic || is_wanted_call())
        require_memory(footprint, is_synthetic);
    find_runs(footprint);
    if (is_synthetic && call.number == 0)
        fill(footprint, call.region);
}

int nestune_again(void)
{
    if (is_synthetic)
        forget(&regions[call.region].footprint);
    return is_synthetic;
}

static int is_timed_call(void)
{
    return task.kind == PROFILE && (call.number < FULLY_TIMED_CALLS || call.number % TIMING_STEP == 0);
}

int nestune_begin(int region)
{
    if (task.kind == UP_TO && is_named_call())
        _exit(0);
    if (task.kind == BOTH && is_named_call()) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        waitpid(child, NULL, 0);
    }
    /* Only that call is tuned, so that all before it costs every variant the same. */
    if (nestune_task)
        return is_named_call();
    if (is_wanted_call() && !site.is_running) {
        if (regions[region].footprint.arguments)
            return stop_here(&regions[region].footprint);
        say("declined");
        _exit(0);
    }
    if (is_timed_call())
        call.started = nanoseconds();
    return 1;
}

static void store_output(int region)
{
    const struct footprint *footprint = &regions[region].footprint;
    char path[MESSAGE_BYTES], *image = malloc(image_bytes(footprint) + 1);
    if (!image)
        return;
    snprintf(path, sizeof path, "%s/%d.output", task.folder, region);
    copy_image(footprint, TO_IMAGE, image);
    save_image(path, image, image_bytes(footprint));
    free(image);
}

static void tally(int index, int64_t elapsed)
{
    struct region *region = &regions[index];
    pthread_mutex_lock(&tallying);
    region_count = index < region_count ? region_count : index + 1;
    region->total += elapsed * (call.number < FULLY_TIMED_CALLS ? 1 : TIMING_STEP);
    /* Among calls that differ by noise alone, the first is the quickest to reach. */
    int is_heaviest = elapsed > region->heaviest + region->heaviest / 2;
    if (is_heaviest) {
        region->heaviest = elapsed;
        region->heaviest_call = call.number;
    }
    /* Now and then, in case the program ends by _exit. */
    if (is_heaviest || (call.number & (call.number + 1)) == 0)
        report_region(index);
    pthread_mutex_unlock(&tallying);
}

void nestune_end(int region)
{
    if (nestune_task && is_named_call())
        _exit(0);
    if (site.is_running && region == task.region)
        leave_site();
    if (!is_timed_call() || region != call.region)
        return;
    int64_t elapsed = nanoseconds() - call.started;
    tally(region, elapsed > 0 ? elapsed : 1);
    if (call.number == 0 && elapsed >= STORED_FROM_NANOSECONDS && regions[region].footprint.arguments)
        store_output(region);
}
