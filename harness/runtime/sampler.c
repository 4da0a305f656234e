/* Samples the program's call stacks into the file that NESTUNE_SAMPLES names. Each sample is weighted by the processor
   time that its thread has used since the last, so time spent waiting or descheduled does not count. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* `unwind`, the handler and the kernel's return to the program come first in a backtrace. */
enum { OWN_FRAMES = 3, MOST_FRAMES = 15 };
/* The period doubles after each batch, so a run of any length fits. */
enum { FIRST_PERIOD_MICROSECONDS = 100, BATCH_SAMPLES = 1 << 13, MOST_BATCHES = 20 };
enum { MOST_SAMPLES = MOST_BATCHES * BATCH_SAMPLES };

/* An address is 0 if it is in a shared library, or past the end of the stack. */
struct stack_sample {
    uint64_t nanoseconds, addresses[MOST_FRAMES];
};

static struct {
    struct {
        uint64_t count;
        struct stack_sample samples[MOST_SAMPLES];
    } *file;
    timer_t timer;
    long period_microseconds;
    uintptr_t bias;
    struct sigaction usual_fault;
} sampler;

static __thread uint64_t sampled_until;
static __thread int has_fine_timer;
static __thread sigjmp_buf *volatile unwinding;

extern const char __executable_start[], _etext[];
/* It exists only if slow_clocks.c is linked in. */
extern const char nestune_is_slowed __attribute__((weak));
/* glibc's own name for it, since a program may define `backtrace`. */
int __backtrace(void **frames, int most);

/* A static executable registers its unwinding tables. The unwinder would then take a lock and call `malloc` in the
   handler, which may have interrupted either. Without that it finds them in the program's headers. */
void __wrap___register_frame_info(const void *tables __attribute__((unused)), void *object __attribute__((unused))) {}
void *__wrap___deregister_frame_info(const void *tables __attribute__((unused))) { return NULL; }

/* `clock_gettime` may be the slow one, and makes this system call in any case. */
static uint64_t thread_nanoseconds(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* The timer of processor time finds every busy thread, but only at the kernel's ticks. A finer one watches the first
   thread of each process. It fires once for each sample, so the program always gets a whole period to itself. The
   supervisor drops a signal that would cut a sleep short, and the coarse timer then starts the fine one again. */
static void set_timers(void)
{
    uint64_t batch = __atomic_load_n(&sampler.file->count, __ATOMIC_RELAXED) / BATCH_SAMPLES;
    long period = (long)FIRST_PERIOD_MICROSECONDS << (batch < MOST_BATCHES ? batch : MOST_BATCHES);
    if (period != sampler.period_microseconds) {
        struct timeval coarse = {period / 1000000, period % 1000000};
        sampler.period_microseconds = period;
        setitimer(ITIMER_PROF, &(struct itimerval){coarse, coarse}, NULL);
    }
    if (has_fine_timer)
        timer_settime(sampler.timer, 0, &(struct itimerspec){.it_value = {period / 1000000, period % 1000000 * 1000}}, NULL);
}

/* For a new process, which inherits no timers. */
static void start_timers(void)
{
#ifndef ONLY_WHILE_BUSY
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = syscall(SYS_gettid);
    has_fine_timer = timer_create(CLOCK_MONOTONIC, &event, &sampler.timer) == 0;
#endif
    sampler.period_microseconds = 0;
    sampled_until = thread_nanoseconds();
    set_timers();
}

static void catch_fault(int signal, siginfo_t *cause, void *context __attribute__((unused)))
{
    if (unwinding)
        siglongjmp(*unwinding, 1);
    /* It is the program's own. A real fault comes again by itself. */
    sigaction(signal, &sampler.usual_fault, NULL);
    if (cause->si_code <= 0)
        raise(signal);
}

/* Unwinding tables need not be right at every instruction, and on AArch64 some are not. A fault only ends the stack. */
__attribute__((noinline)) static void unwind(void **frames, int most)
{
    sigjmp_buf escape;
    if (sigsetjmp(escape, 0) == 0) {
        unwinding = &escape;
        __backtrace(frames, most);
    }
    unwinding = NULL;
}

static void take_stack_sample(int signal __attribute__((unused)))
{
    int saved_errno = errno;
    uint64_t number = __atomic_fetch_add(&sampler.file->count, 1, __ATOMIC_RELAXED), now = thread_nanoseconds();
    if (number < MOST_SAMPLES) {
        void *frames[OWN_FRAMES + MOST_FRAMES] = {0};
        struct stack_sample *sample = &sampler.file->samples[number];
        unwind(frames, OWN_FRAMES + MOST_FRAMES);
        for (int at = OWN_FRAMES; at < OWN_FRAMES + MOST_FRAMES && frames[at]; at++) {
            /* A caller's address is that of the instruction after its call. */
            const char *address = (const char *)frames[at] - (at > OWN_FRAMES);
            if (address >= __executable_start && address < _etext)
                sample->addresses[at - OWN_FRAMES] = (uintptr_t)address - sampler.bias;
        }
        sample->nanoseconds = now - sampled_until;
    }
    while (&nestune_is_slowed && thread_nanoseconds() - now < now - sampled_until)
        continue;
    set_timers();
    sampled_until = thread_nanoseconds();
    errno = saved_errno;
}

/* The program itself is listed first. */
static int note_bias(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *unused __attribute__((unused)))
{
    sampler.bias = object->dlpi_addr;
    return 1;
}

__attribute__((constructor(102))) static void start_sampling(void)
{
    const char *path = getenv("NESTUNE_SAMPLES");
    int descriptor = path ? open(path, O_RDWR | O_CREAT | O_TRUNC, 0600) : -1;
    unsetenv("NESTUNE_SAMPLES");
    if (descriptor < 0 || ftruncate(descriptor, sizeof *sampler.file) != 0)
        return;
    /* Shared, so that the samples outlast any ending. */
    sampler.file = mmap(NULL, sizeof *sampler.file, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (sampler.file == MAP_FAILED)
        return;
    /* The first backtrace loads the unwinder, which is not safe in a handler. */
    __backtrace((void *[1]){0}, 1);
    dl_iterate_phdr(note_bias, NULL);
    struct sigaction on_fault = {.sa_sigaction = catch_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGSEGV, &on_fault, &sampler.usual_fault);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_stack_sample, .sa_flags = SA_RESTART}, NULL);
    pthread_atfork(NULL, NULL, start_timers);
    start_timers();
}
