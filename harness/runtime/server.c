/* The program, stopped for good at a region's entry. It stays untouched, and forks a worker for each measurement. */

enum { SERVER_STACK_BYTES = 1 << 20, FIRST_MMAP_THRESHOLD = 128 << 10 };

static void save_stack(void)
{
    site.saved_stack = map_memory(site.end, MAP_PRIVATE);
    memcpy(site.saved_stack, site.stack, site.end);
}

static void run_worker(int runs_variants)
{
    int status;
    pid_t worker = fork_or_give_up();
    if (worker == 0)
        work(runs_variants);
    while (waitpid(worker, &status, 0) < 0)
        if (errno != EINTR)
            give_up("cannot be measured, because it reaps child processes");
    WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? say("overran") : say("ended %d", status);
}

static void serve(void)
{
    char command[MESSAGE_BYTES], *rest;
    /* Checks must not trap, round upwards or flush to zero because the program does. */
    fegetenv(&stopped.environment);
    fesetenv(FE_DFL_ENV);
    freeze_program();
    size_t untouched = untouched_bytes(stopped.footprint);
    save_stack();
    stopped.bytes = image_bytes(stopped.footprint);
    stopped.before = map_memory(stopped.bytes, MAP_PRIVATE);
    stopped.reference = map_memory(stopped.bytes, MAP_SHARED);
    copy_image(stopped.footprint, TO_IMAGE, stopped.before);
    for (size_t i = 0; i < stopped.footprint->parameter_count; i++)
        say("parameter %d %lld", stopped.footprint->parameters[i].index, stopped.footprint->parameters[i].value);
    say("stopped %zu", untouched);

    for (;;) {
        receive(command);
        if ((rest = operands_of(command, "fork"))) {
            run_worker(strcmp(rest, "variants") == 0);
        } else if ((rest = operands_of(command, "save"))) {
            say(save_image(rest, stopped.reference, stopped.bytes) ? "yes" : "no");
        } else if ((rest = operands_of(command, "load"))) {
            say(load_image(rest, stopped.reference, stopped.bytes) ? "yes" : "no");
        } else if ((rest = operands_of(command, "remove"))) {
            say(unlink(rest) == 0 ? "yes" : "no");
        } else if (operands_of(command, "abnormal")) {
            const struct array *array = first_abnormal(stopped.footprint, stopped.reference);
            array ? say("yes %s", array->name) : say("no");
        } else if (operands_of(command, "cold-heap")) {
            /* A fixed threshold stops malloc from keeping large blocks, so every run pays for fresh pages. */
            mallopt(M_MMAP_THRESHOLD, FIRST_MMAP_THRESHOLD);
            say("yes");
        } else if ((rest = operands_of(command, "caches"))) {
            stopped.has_cold_caches = strcmp(rest, "cold") == 0;
            say("yes");
        }
    }
}

static void end_stack_before(const void *address)
{
    size_t offset = (uintptr_t)address - (uintptr_t)site.stack;
    site.end = offset < site.end ? offset : site.end;
}

static int spare_thread_locals(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *unused __attribute__((unused)))
{
    end_stack_before(object->dlpi_tls_data);
    return 0;
}

/* Its frame lies below everything that its caller needs. */
__attribute__((noinline)) static void find_stack(void)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0 || pthread_attr_getstack(&attributes, &lowest, &size) != 0)
        give_up("cannot be measured, because its stack cannot be found");
    site.stack = __builtin_frame_address(0);
    site.end = (char *)lowest + size - site.stack;
    if (site.end > size)
        give_up("cannot be measured, because it runs the region on a stack of its own making");
    /* The top of a thread's stack holds its descriptor and its thread-local variables, which must not be put back. */
    end_stack_before((void *)pthread_self());
    dl_iterate_phdr(spare_thread_locals, NULL);
}

/* Returns only in workers, once for each run of the site. The runtime moves to a stack of its own, so that it can
   overwrite the program's. */
__attribute__((noinline)) static int stop_here(struct footprint *footprint)
{
    stopped.footprint = footprint;
    find_stack();
    getcontext(&site.runtime);
    site.runtime.uc_stack.ss_sp = map_memory(SERVER_STACK_BYTES, MAP_PRIVATE);
    site.runtime.uc_stack.ss_size = SERVER_STACK_BYTES;
    makecontext(&site.runtime, serve, 0);
    swapcontext(&site.entry, &site.runtime);
    site.started = nanoseconds();
    return site.may_go_fast;
}

static void leave_site(void)
{
    site.elapsed = nanoseconds() - site.started;
    setcontext(&site.runtime);
}
