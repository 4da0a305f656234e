/* The functions that an instrumented program calls around each region. NESTUNE_TASK says what to do: `time` times
   every region, `profile FOLDER` also keeps the output of a slow one, `capture REGION CALL` stops at one call, and
   `repeat` times a driver's functions. A program that a simulator runs has its task built in: it ends
   `up-to REGION CALL` or `through REGION CALL`, or does `both` by forking. */

extern const char nestune_task[] __attribute__((weak));
extern void omp_set_max_active_levels(int) __attribute__((weak));

/* The output of a first call that takes this long is stored, so that it need not be computed again. */
enum { STORED_FROM_NANOSECONDS = 100000000 };

/* By region. */
static struct footprint *footprints;

static struct {
    enum { IDLE, TIME, CAPTURE, UP_TO, THROUGH, BOTH } kind;
    /* For stored outputs, if they are wanted. */
    char *folder;
    int region;
    long long call;
    pid_t process;
    int64_t started;
} task;

/* The thread's innermost call that is under way, and those around it: a region may call a helper that has its own. */
static __thread struct call call, outer_calls[MOST_OPEN_CALLS];
static __thread int open_calls;

__attribute__((constructor(101))) static void start(void)
{
    char *text = nestune_task ? (char *)nestune_task : getenv("NESTUNE_TASK"), *rest;
    if (!text)
        return;
    if (!nestune_task)
        open_channel();
    else if (omp_set_max_active_levels)
        omp_set_max_active_levels(0); /* The calls must be those of the profile, which is serial. */
    /* Crashes are expected, and must not leave files in the user's folder. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    footprints = map_memory(MOST_REGIONS * sizeof *footprints, MAP_PRIVATE);
    tallies = map_memory(sizeof *tallies, MAP_SHARED | MAP_NORESERVE);
    task.process = getpid();
    if (!nestune_task)
        say("started");
    if ((rest = operands_of(text, "profile"))) {
        task.kind = TIME;
        task.folder = allocated(strdup(rest));
        shapes = map_memory(MOST_SHAPES * sizeof *shapes, MAP_SHARED | MAP_NORESERVE);
        reservoirs = map_memory(MOST_OBSERVED_REGIONS * sizeof *reservoirs, MAP_SHARED | MAP_NORESERVE);
    } else if (operands_of(text, "time")) {
        task.kind = TIME;
    } else if (operands_of(text, "repeat")) {
        receive_generated();
    } else if (sscanf(text, "capture %d %lld", &task.region, &task.call) == 2) {
        task.kind = CAPTURE;
        list_processes();
    } else if (sscanf(text, "%*s %d %lld", &task.region, &task.call) == 2) {
        task.kind = operands_of(text, "up-to") ? UP_TO : operands_of(text, "both") ? BOTH : THROUGH;
    }
    unsetenv("NESTUNE_TASK");
    if (task.kind == TIME)
        task.started = nanoseconds();
}

static void report_run(void)
{
    static int is_reported;
    if (task.kind != TIME || getpid() != task.process || __atomic_exchange_n(&is_reported, 1, __ATOMIC_RELAXED))
        return;
    int64_t elapsed = nanoseconds() - task.started;
    for (int region = 0; region < tallies->region_count; region++)
        report_region(region);
    report_shapes();
    report_observations();
    say("timed 1 %lld", (long long)elapsed);
}

__attribute__((destructor(101))) static void finish(void)
{
    if (nestune_task && getpid() == task.process) {
        fputs("the program ended before the call that is to be measured\n", stderr);
        _exit(1);
    }
    report_run();
}

/* These take the C library's place, since they skip the destructor. */
__attribute__((weak)) void _exit(int status)
{
    report_run();
    for (;;)
        syscall(SYS_exit_group, status);
}

__attribute__((weak)) void _Exit(int status)
{
    _exit(status);
}

/* A program may close every descriptor that it did not open. These take the C library's place, and spare the channel. */
__attribute__((weak)) int close(int file)
{
    return file == channel && channel >= 0 ? 0 : syscall(SYS_close, file);
}

#ifdef SYS_close_range
__attribute__((weak)) int close_range(unsigned first, unsigned last, int flags)
{
    unsigned spared = channel;
    if (channel < 0 || spared < first || spared > last)
        return syscall(SYS_close_range, first, last, flags);
    if (first < spared && syscall(SYS_close_range, first, spared - 1, flags) != 0)
        return -1;
    return spared < last ? syscall(SYS_close_range, spared + 1, last, flags) : 0;
}

__attribute__((weak)) void closefrom(int first)
{
    if (close_range(first < 0 ? 0 : first, ~0u, 0) != 0)
        for (long file = first, end = sysconf(_SC_OPEN_MAX); file < end; file++)
            close(file);
}
#endif

static int is_open(int region)
{
    return open_calls > 0 && call.region == region;
}

static int is_named_call(void)
{
    return is_open(task.region) && call.number == task.call && !call.is_share;
}

static int is_wanted_call(void)
{
    return task.kind == CAPTURE && is_named_call();
}

/* Null if calls are not being counted. */
static struct tally *tally_of(int region)
{
    if (task.kind == IDLE || site.is_running)
        return NULL;
    if (region < 0 || region >= MOST_REGIONS)
        give_up("has too many regions to be measured");
    return &tallies->regions[region];
}

static void pop_call(void)
{
    call = outer_calls[--open_calls];
}

/* Gives 0 for a call that is part of the one around it. A variant of that one has the helper inlined, so the inner
   region's calls could be neither counted nor found again in the output. Those in a region across calls do count,
   since they are tuned in its place if it gains too little. */
static int push_call(int region)
{
    /* No region is recursive, so this call was left by a jump. */
    if (is_open(region))
        pop_call();
    int hides_inner = open_calls > 0 && !call.spans_calls && !tallies->regions[call.region].is_declined;
    if (hides_inner || open_calls == MOST_OPEN_CALLS) {
        note_inner_call(region, call.region);
        return 0;
    }
    outer_calls[open_calls++] = call;
    call = (struct call){.region = region};
    open_observations[open_calls].count = 0;
    return 1;
}

/* Another thread may still be writing the first call into the region's one footprint. A jump may have left that call,
   so the wait is limited. */
static void await_first_description(const struct tally *tally)
{
    const int64_t limit = nanoseconds() + 2000000000;
    while (!__atomic_load_n(&tally->is_first_described, __ATOMIC_ACQUIRE) && nanoseconds() < limit)
        sched_yield();
}

int nestune_enter(int region)
{
    struct tally *tally = tally_of(region);
    if (!tally || !push_call(region))
        return 0;
    call.number = __atomic_fetch_add(&tally->calls, 1, __ATOMIC_RELAXED);
    call.is_described = call.number == 0 || is_wanted_call();
    if (call.is_described && call.number > 0)
        await_first_description(tally);
    if (call.is_described)
        forget(&footprints[region]);
    call.is_sampled = !is_synthetic && shape_weight(call.number) > 0;
    if (call.is_sampled)
        start_shape(region);
    return call.is_described || call.is_sampled;
}

/* In place of nestune_enter, for a region across calls. */
int nestune_enter_passes(int region)
{
    int is_asked = nestune_enter(region);
    call.spans_calls |= is_open(region);
    return is_asked;
}

/* In place of nestune_enter, for a further share of a call that a team of threads divides. */
int nestune_join(int region)
{
    struct tally *tally = tally_of(region);
    if (tally && push_call(region)) {
        int64_t calls = __atomic_load_n(&tally->calls, __ATOMIC_RELAXED);
        call.number = calls > 0 ? calls - 1 : 0;
        call.is_share = 1;
    }
    return 0;
}

/* Asks one thread to describe the whole of a loop that a team is about to share, if its data must be generated. It asks
   twice, since the first description has scanned subscripts that were still zero. */
int nestune_generate(int region)
{
    static __thread int descriptions;
    struct tally *tally = is_synthetic ? tally_of(region) : NULL;
    int expected = NOT_GENERATED;
    if (!tally)
        return 0;
    if (descriptions == 0
        && !__atomic_compare_exchange_n(&tally->generation, &expected, GENERATING, 0, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
        while (__atomic_load_n(&tally->generation, __ATOMIC_ACQUIRE) != GENERATED)
            sched_yield();
        return 0;
    }
    forget(&footprints[region]);
    if (descriptions < 2 && (descriptions > 0 || push_call(region)))
        return ++descriptions;
    if (descriptions > 0)
        pop_call();
    descriptions = 0;
    __atomic_store_n(&tally->generation, GENERATED, __ATOMIC_RELEASE);
    return 0;
}

/* Its footprint, which all threads share, is then left alone. */
static int is_only_sampled(void)
{
    return call.is_sampled && !call.is_described;
}

/* The guard's verdict, and then the call's integers and addresses. */
void nestune_observe(int count, const long long *values)
{
    observe(open_calls, count, values);
}

void nestune_parameter(int index, long long value)
{
    if (call.is_sampled)
        add_to_shape(index, value);
    if (is_only_sampled())
        return;
    struct footprint *footprint = &footprints[call.region];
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
    if (is_only_sampled())
        return;
    struct footprint *footprint = &footprints[call.region];
    struct array *array = PUSH(footprint->arrays, footprint->array_count);
    *array = (struct array){.name = name, .kind = kind, .size = size, .flags = flags, .rank = rank};
    array->address = (char *)address;
    array->dimensions = duplicate(dimensions, rank * sizeof(struct dimension));
}

void nestune_state(const void *address, long long size)
{
    nestune_array("a variable", STATE, size, WRITTEN, address, 0, NULL);
}

/* Whether a region around the current call has generated its data, which must then stay as the passes so far left it. */
static int has_outer_data(void)
{
    for (int at = 1; at < open_calls; at++)
        if (outer_calls[at].spans_calls && footprints[outer_calls[at].region].arguments)
            return 1;
    return 0;
}

void nestune_accept(const void *arguments, long long size)
{
    if (call.is_sampled)
        accept_shape();
    if (is_only_sampled())
        return;
    struct footprint *footprint = &footprints[call.region];
    /* The program may trap on exceptions, or read their flags and errno. */
    int saved_errno = errno;
    fenv_t environment;
    feholdexcept(&environment);
    footprint->arguments = duplicate(arguments, size);
    int generates = is_synthetic && call.number == 0 && tallies->regions[call.region].generation != GENERATED
                    && !has_outer_data();
    if (is_synthetic || is_wanted_call())
        require_memory(footprint, is_synthetic);
    if (is_synthetic || is_wanted_call() || task.folder)
        find_runs(footprint);
    if (generates)
        fill(footprint, call.region);
    if (generates && task.kind == TIME)
        report_generated(footprint);
    fesetenv(&environment);
    errno = saved_errno;
}

int nestune_again(void)
{
    if (is_synthetic)
        forget(&footprints[call.region]);
    return is_synthetic;
}

static int is_timed_call(void)
{
    return task.kind == TIME && (call.number < FULLY_TIMED_CALLS || call.number % TIMING_STEP == 0);
}

int nestune_begin(int region)
{
    if (!is_open(region))
        return !nestune_task;
    if (call.is_described && call.number == 0) {
        tallies->regions[region].is_declined = !footprints[region].arguments;
        __atomic_store_n(&tallies->regions[region].is_first_described, 1, __ATOMIC_RELEASE);
    }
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
        if (footprints[region].arguments)
            return stop_here(&footprints[region]);
        say("declined");
        _exit(0);
    }
    if (is_timed_call())
        start_timing(&call, task.folder != NULL);
    return 1;
}

static void store_output(int region)
{
    const struct footprint *footprint = &footprints[region];
    int saved_errno = errno;
    int64_t started = nanoseconds();
    char path[MESSAGE_BYTES], *image = malloc(image_bytes(footprint) + 1);
    if (image) {
        snprintf(path, sizeof path, "%s/%d.output", task.folder, region);
        copy_image(footprint, TO_IMAGE, image);
        save_image(path, image, image_bytes(footprint));
        free(image);
    }
    /* Storing is no part of the program's time. */
    __atomic_fetch_add(&task.started, nanoseconds() - started, __ATOMIC_RELAXED);
    errno = saved_errno;
}

void nestune_end(int region)
{
    if (!is_open(region))
        return;
    if (nestune_task && is_named_call())
        _exit(0);
    if (site.is_running)
        leave_site();
    if (is_timed_call()) {
        struct duration duration = stop_timing(&call, task.folder != NULL);
        count_shape(&call, duration);
        keep_observation(open_calls, region, duration.used * shape_weight(call.number));
        /* Now and then, in case the program ends by `exec` or leaves the work to a child. */
        if ((call.number & (call.number + 1)) == 0)
            report_region(region);
        int is_slow = duration.elapsed >= STORED_FROM_NANOSECONDS;
        if (task.folder && call.is_described && is_slow && footprints[region].arguments)
            store_output(region);
    }
    pop_call();
}
