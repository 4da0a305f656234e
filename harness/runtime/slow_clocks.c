/* Makes the first readings of a clock slow, so that even a timer around no work prints another time. These functions
   take the C library's place, also for shared libraries such as OpenMP's. They are weak, so the program's own stay. */
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A reading takes longer than a sample does, and all of them add a fifth of a second at most. */
enum { READING_NANOSECONDS = 100000, SLOW_READINGS = 2000 };

/* The sampler then doubles the time of all else. */
const char nestune_is_slowed = 1;

static int64_t nanoseconds_of(clockid_t clock)
{
    struct timespec now;
    syscall(SYS_clock_gettime, clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* It spins, so that clocks of processor time move too. */
static void delay(void)
{
    static uint64_t readings;
    if (__atomic_fetch_add(&readings, 1, __ATOMIC_RELAXED) >= SLOW_READINGS)
        return;
    int64_t end = nanoseconds_of(CLOCK_THREAD_CPUTIME_ID) + READING_NANOSECONDS;
    while (nanoseconds_of(CLOCK_THREAD_CPUTIME_ID) < end)
        continue;
}

__attribute__((weak)) int clock_gettime(clockid_t clock, struct timespec *time)
{
    delay();
    return syscall(SYS_clock_gettime, clock, time);
}

/* The label avoids glibc's prototype, which differs between versions. */
__attribute__((weak)) int slow_gettimeofday(void *time, void *zone) __asm__("gettimeofday");
int slow_gettimeofday(void *time, void *zone)
{
    delay();
    return syscall(SYS_gettimeofday, time, zone);
}

__attribute__((weak)) int getrusage(int who, struct rusage *usage)
{
    delay();
    return syscall(SYS_getrusage, who, usage);
}

__attribute__((weak)) clock_t clock(void)
{
    delay();
    return nanoseconds_of(CLOCK_PROCESS_CPUTIME_ID) / (1000000000 / CLOCKS_PER_SEC);
}
