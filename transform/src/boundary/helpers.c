/* The bytes from begin up to end. */
typedef struct { unsigned long nt_begin, nt_end; } nt_span;

static __inline__ long nt_checked_add(long nt_a, long nt_b, int *nt_fits)
{
    long nt_sum;
    *nt_fits &= !__builtin_add_overflow(nt_a, nt_b, &nt_sum);
    return nt_sum;
}

static __inline__ long nt_checked_mul(long nt_a, long nt_b, int *nt_fits)
{
    long nt_product;
    *nt_fits &= !__builtin_mul_overflow(nt_a, nt_b, &nt_product);
    return nt_product;
}

static __inline__ long nt_saturated_mul(long nt_a, long nt_b)
{
    long nt_product;
    return __builtin_mul_overflow(nt_a, nt_b, &nt_product) ? __LONG_MAX__ : nt_product;
}

/* No int times 3 is 1 unless the product wraps, as it does under -fwrapv. The compiler knows which. */
static __inline__ int nt_signed_may_wrap(void)
{
    int nt_any = 0;
    __asm__("" : "+r"(nt_any));
    return !__builtin_constant_p(nt_any * 3 == 1);
}

static __inline__ nt_span nt_span_at(unsigned long nt_address, unsigned long nt_bytes)
{
    nt_span nt_made;
    nt_made.nt_begin = nt_address;
    nt_made.nt_end = nt_address + nt_bytes;
    return nt_made;
}

/* Widens a span by one dimension, whose subscripts go from first to last. */
static __inline__ void nt_widen(nt_span *nt_s, long nt_first, long nt_last, long nt_stride, long nt_bytes, int *nt_fits)
{
    long nt_step = nt_checked_mul(nt_stride, nt_bytes, nt_fits);
    long nt_low = nt_checked_mul(nt_step < 0 ? nt_last : nt_first, nt_step, nt_fits);
    long nt_high = nt_checked_mul(nt_step < 0 ? nt_first : nt_last, nt_step, nt_fits);
    if (nt_first > nt_last || nt_s->nt_begin == nt_s->nt_end) {
        nt_s->nt_begin = nt_s->nt_end = 0;
        return;
    }
    *nt_fits &= !__builtin_add_overflow(nt_s->nt_begin, nt_low, &nt_s->nt_begin);
    *nt_fits &= !__builtin_add_overflow(nt_s->nt_end, nt_high, &nt_s->nt_end);
}

static __inline__ int nt_overlap(nt_span nt_a, nt_span nt_b)
{
    return nt_a.nt_begin < nt_b.nt_end && nt_b.nt_begin < nt_a.nt_end;
}

/* Whether two blocks of rows have one pitch, and are in different columns. All sizes are in bytes. */
static __inline__ __attribute__((__unused__)) int nt_side_by_side(nt_span nt_a, nt_span nt_b, long nt_pitch, long nt_width_a,
    long nt_pitch_b, long nt_width_b)
{
    const long nt_rest = nt_pitch > 0 ? (long)(nt_b.nt_begin - nt_a.nt_begin) % nt_pitch : 0;
    const long nt_column = nt_rest < 0 ? nt_rest + nt_pitch : nt_rest;
    return nt_pitch > 0 && nt_pitch == nt_pitch_b && nt_column >= nt_width_a && nt_width_b <= nt_pitch - nt_column;
}

/* mmap or munmap, without the C library: no signal handler may call malloc, and errno must stay as it is. */
static __inline__ long nt_map_pages(void *nt_to_unmap, unsigned long nt_bytes)
{
#if __STDC_HOSTED__ && defined __linux__ && defined __x86_64__
    register long nt_flags __asm__("r10") = 0x22, nt_file __asm__("r8") = -1, nt_offset __asm__("r9") = 0;
    long nt_result = nt_to_unmap ? 11 : 9;
    __asm__ __volatile__("syscall" : "+a"(nt_result)
        : "D"(nt_to_unmap), "S"(nt_bytes), "d"(3L), "r"(nt_flags), "r"(nt_file), "r"(nt_offset) : "rcx", "r11", "memory");
    return nt_result;
#elif __STDC_HOSTED__ && defined __linux__ && defined __aarch64__
    register long nt_result __asm__("x0") = (long)nt_to_unmap, nt_length __asm__("x1") = (long)nt_bytes;
    register long nt_rights __asm__("x2") = 3, nt_flags __asm__("x3") = 0x22, nt_file __asm__("x4") = -1;
    register long nt_offset __asm__("x5") = 0, nt_number __asm__("x8") = nt_to_unmap ? 215 : 222;
    __asm__ __volatile__("svc 0" : "+r"(nt_result)
        : "r"(nt_length), "r"(nt_rights), "r"(nt_flags), "r"(nt_file), "r"(nt_offset), "r"(nt_number) : "memory");
    return nt_result;
#else
    return (void)nt_to_unmap, (void)nt_bytes, -1;
#endif
}

/* Scratch memory, which one call at a time owns. The owner is that call's stack frame. */
typedef struct { void *nt_owner; char *nt_start; unsigned long nt_bytes; } nt_scratch;

/* A jump out of a signal handler may come between any two of these steps, and must leave no dangling memory. */
static __inline__ void nt_resize_scratch(volatile nt_scratch *nt_s, unsigned long nt_bytes)
{
    const unsigned long nt_old = nt_s->nt_bytes;
    long nt_start;
    nt_s->nt_bytes = 0;
    if (nt_old)
        nt_map_pages(nt_s->nt_start, nt_old);
    if (nt_bytes && (nt_start = nt_map_pages(0, nt_bytes)) > 0) {
        nt_s->nt_start = (char *)nt_start;
        nt_s->nt_bytes = nt_bytes;
    }
}

/* Up to 32 MB is kept for the next call, which then pays for no fresh pages. */
static __inline__ void nt_release_scratch(nt_scratch *nt_s)
{
    if (nt_s->nt_bytes > 32UL << 20)
        nt_resize_scratch(nt_s, 0);
    __atomic_store_n(&nt_s->nt_owner, (void *)0, __ATOMIC_RELEASE);
}

/* Null if there is none. A call that is left by longjmp owns its memory until another has the same frame. */
static nt_scratch *nt_take_scratch(unsigned long, void *) __attribute__((__noinline__, __unused__));
static nt_scratch nt_scratches[128];
static nt_scratch *nt_take_scratch(unsigned long nt_bytes, void *nt_frame)
{
    nt_scratch *nt_s;
    for (nt_s = nt_scratches; nt_s < nt_scratches + sizeof nt_scratches / sizeof *nt_s; nt_s++) {
        void *nt_owner = __atomic_load_n(&nt_s->nt_owner, __ATOMIC_RELAXED);
        if ((nt_owner && nt_owner != nt_frame)
            || !__atomic_compare_exchange_n(&nt_s->nt_owner, &nt_owner, nt_frame, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        /* Sizes that grow from call to call, as a sequence's length does, would otherwise map pages for each. */
        if (nt_s->nt_bytes < nt_bytes)
            nt_resize_scratch(nt_s, nt_s->nt_bytes && nt_bytes <= 16UL << 20 ? 2 * nt_bytes : nt_bytes);
        if (nt_s->nt_bytes >= nt_bytes)
            return nt_s;
        nt_release_scratch(nt_s);
        break;
    }
    return 0;
}
/* A library that is unloaded leaves nothing behind. */
static __attribute__((__destructor__)) void nt_drop_scratches(void)
{
    nt_scratch *nt_s;
    for (nt_s = nt_scratches; nt_s < nt_scratches + sizeof nt_scratches / sizeof *nt_s; nt_s++) {
        void *nt_owner = 0;
        if (__atomic_compare_exchange_n(&nt_s->nt_owner, &nt_owner, (void *)nt_s, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            nt_resize_scratch(nt_s, 0);
            nt_release_scratch(nt_s);
        }
    }
}

/* The levels of a written array, but for its first table, share a number that is not 0. */
typedef struct { nt_span nt_bytes; int nt_written, nt_array; } nt_row;

/* What a pass over the rows has seen, and how many passes are allowed. */
typedef struct { nt_scratch *nt_memory; unsigned long nt_count, nt_room, nt_last, nt_end, nt_runs; long nt_passes; int nt_rise, nt_nested; } nt_rows;

/* A pass over the rows is allowed for every 24 iterations that the loops have for each, and costs a small part of those. */
static __inline__ void nt_start_rows(nt_rows *nt_list, long nt_count, long nt_iterations, int *nt_fits)
{
    const nt_rows nt_none = {0, 0, 0, 0, 0, 1, 0, 1, 1};
    *nt_list = nt_none;
    *nt_fits &= nt_count <= nt_iterations / 24;
    nt_list->nt_passes = nt_count > 0 && *nt_fits ? nt_iterations / 24 / nt_count : __LONG_MAX__;
}

/* The level is one of an array's tables, or its rows. It holds their hull. */
static __inline__ void nt_add_row(nt_rows *nt_list, nt_span nt_s, nt_row *nt_level, const nt_row *nt_others, int nt_n, int *nt_fits)
{
    nt_span *nt_hull = &nt_level->nt_bytes;
    const int nt_written = nt_level->nt_written;
    if (nt_s.nt_begin == nt_s.nt_end)
        return;
    while (nt_n-- > 0)
        *nt_fits &= !((nt_written || nt_others[nt_n].nt_written) && nt_overlap(nt_s, nt_others[nt_n].nt_bytes));
    if (nt_list->nt_count < nt_list->nt_room) {
        nt_row *nt_r = (nt_row *)nt_list->nt_memory->nt_start + nt_list->nt_count;
        nt_r->nt_bytes = nt_s;
        nt_r->nt_written = nt_written;
    }
    nt_list->nt_count++;
    nt_list->nt_runs += nt_s.nt_begin < nt_list->nt_last;
    nt_list->nt_last = nt_s.nt_begin;
    nt_list->nt_rise &= !nt_written || nt_s.nt_begin >= nt_hull->nt_end;
    /* Nested calls of malloc put each table just before its rows. */
    nt_list->nt_nested &= !nt_level->nt_array || nt_s.nt_begin >= nt_list->nt_end;
    nt_list->nt_end = nt_level->nt_array ? nt_s.nt_end : 0;
    nt_hull->nt_begin = nt_s.nt_begin < nt_hull->nt_begin ? nt_s.nt_begin : nt_hull->nt_begin;
    nt_hull->nt_end = nt_s.nt_end > nt_hull->nt_end ? nt_s.nt_end : nt_hull->nt_end;
}

static __inline__ unsigned long nt_rising_end(const nt_row *nt_r, unsigned long nt_i, unsigned long nt_n)
{
    while (nt_i + 1 < nt_n && nt_r[nt_i].nt_bytes.nt_begin <= nt_r[nt_i + 1].nt_bytes.nt_begin)
        nt_i++;
    return nt_i < nt_n ? nt_i + 1 : nt_n;
}

/* One pass of bucket sort, which leaves few rows out of order if they are spread evenly, as permuted rows mostly are. */
static __inline__ void nt_spread_rows(const nt_row *nt_from, nt_row *nt_to, unsigned *nt_places, unsigned long nt_n)
{
    unsigned long nt_i, nt_least = ~0UL, nt_most = 0;
    unsigned nt_shift = 0, nt_place = 0;
    for (nt_i = 0; nt_i < nt_n; nt_i++) {
        nt_least = nt_from[nt_i].nt_bytes.nt_begin < nt_least ? nt_from[nt_i].nt_bytes.nt_begin : nt_least;
        nt_most = nt_from[nt_i].nt_bytes.nt_begin > nt_most ? nt_from[nt_i].nt_bytes.nt_begin : nt_most;
    }
    while ((nt_most - nt_least) >> nt_shift >= 4 * nt_n)
        nt_shift++;
    nt_most = (nt_most - nt_least) >> nt_shift;
    for (nt_i = 0; nt_i <= nt_most; nt_i++)
        nt_places[nt_i] = 0;
    for (nt_i = 0; nt_i < nt_n; nt_i++)
        nt_places[(nt_from[nt_i].nt_bytes.nt_begin - nt_least) >> nt_shift]++;
    for (nt_i = 0; nt_i <= nt_most; nt_i++) {
        const unsigned nt_count = nt_places[nt_i];
        nt_places[nt_i] = nt_place;
        nt_place += nt_count;
    }
    for (nt_i = 0; nt_i < nt_n; nt_i++)
        nt_to[nt_places[(nt_from[nt_i].nt_bytes.nt_begin - nt_least) >> nt_shift]++] = nt_from[nt_i];
}

/* A natural merge sort: linear for the usual few runs of rising addresses. There is room for thrice the rows. */
static __inline__ const nt_row *nt_sorted_rows(nt_row *nt_all, unsigned long nt_n, unsigned long nt_runs)
{
    nt_row *nt_from = nt_all;
    if (nt_runs > 8 && nt_n < 1UL << 30)
        nt_spread_rows(nt_all, nt_from += nt_n, (unsigned *)(nt_all + 2 * nt_n), nt_n);
    while (nt_rising_end(nt_from, 0, nt_n) < nt_n) {
        nt_row *nt_to = nt_all + (nt_from == nt_all ? nt_n : 0);
        unsigned long nt_k = 0;
        while (nt_k < nt_n) {
            unsigned long nt_i = nt_k, nt_middle = nt_rising_end(nt_from, nt_k, nt_n);
            unsigned long nt_j = nt_middle, nt_stop = nt_rising_end(nt_from, nt_middle, nt_n);
            while (nt_k < nt_stop) {
                int nt_left = nt_j == nt_stop
                    || (nt_i < nt_middle && nt_from[nt_i].nt_bytes.nt_begin <= nt_from[nt_j].nt_bytes.nt_begin);
                nt_to[nt_k++] = nt_from[nt_left ? nt_i++ : nt_j++];
            }
        }
        nt_from = nt_to;
    }
    return nt_from;
}

/* Whether a written row overlaps any other. */
static __inline__ int nt_rows_overlap(nt_row *nt_all, unsigned long nt_n, unsigned long nt_runs)
{
    const nt_row *nt_r = nt_sorted_rows(nt_all, nt_n, nt_runs);
    unsigned long nt_i, nt_any_end = 0, nt_written_end = 0;
    for (nt_i = 0; nt_i < nt_n; nt_i++) {
        nt_span nt_s = nt_r[nt_i].nt_bytes;
        if (nt_s.nt_begin < (nt_r[nt_i].nt_written ? nt_any_end : nt_written_end))
            return 1;
        if (nt_s.nt_end > nt_any_end)
            nt_any_end = nt_s.nt_end;
        if (nt_r[nt_i].nt_written)
            nt_written_end = nt_s.nt_end;
    }
    return 0;
}

/* Ends a pass over the rows, and says whether another must store them. */
static __inline__ int nt_must_list_rows(nt_rows *nt_list, const nt_row *nt_levels, int nt_n, void *nt_frame, int *nt_fits)
{
    int nt_i, nt_j, nt_apart = nt_list->nt_rise;
    if (nt_list->nt_memory) {
        *nt_fits = *nt_fits && nt_list->nt_count == nt_list->nt_room
            && !nt_rows_overlap((nt_row *)nt_list->nt_memory->nt_start, nt_list->nt_count, nt_list->nt_runs);
        nt_release_scratch(nt_list->nt_memory);
        return 0;
    }
    for (nt_i = 0; nt_i < nt_n; nt_i++)
        for (nt_j = 0; nt_j < nt_n; nt_j++)
            if (nt_i != nt_j && nt_levels[nt_i].nt_written
                && !(nt_list->nt_nested && nt_levels[nt_i].nt_array == nt_levels[nt_j].nt_array))
                nt_apart &= !nt_overlap(nt_levels[nt_i].nt_bytes, nt_levels[nt_j].nt_bytes);
    if (!*nt_fits || nt_apart)
        return 0;
    /* Two to list them, and one for each halving of the runs. */
    if (2 + 64 - __builtin_clzl(nt_list->nt_runs) <= nt_list->nt_passes)
        nt_list->nt_memory = nt_take_scratch(3 * nt_list->nt_count * sizeof(nt_row), nt_frame);
    nt_list->nt_room = nt_list->nt_count;
    nt_list->nt_count = 0;
    return *nt_fits = nt_list->nt_memory != 0;
}

/* Null if the mathematical functions leave errno alone, or if it is not known where errno is. */
static __inline__ int *nt_errno(void);
#if __STDC_HOSTED__ && defined __linux__ && !defined __ANDROID__ && !defined __NO_MATH_ERRNO__
extern int *nt_errno_location(void) __asm__("__errno_location") __attribute__((__const__));
static __inline__ int *nt_errno(void) { return nt_errno_location(); }
#else
static __inline__ int *nt_errno(void) { return 0; }
#endif

static __inline__ int nt_can_gather_errors(void)
{
#ifdef __NO_MATH_ERRNO__
    return 1;
#else
    return nt_errno() != 0;
#endif
}

static __inline__ int nt_has_errno(void)
{
    const int *nt_place = nt_errno();
    return __builtin_expect(nt_place && *nt_place, 0);
}

static __inline__ int nt_swap_errno(int nt_new)
{
    int *nt_place = nt_errno(), nt_old = 0;
    if (nt_place)
        nt_old = *nt_place, *nt_place = nt_new;
    return nt_old;
}

/* As the root of a negative number does. Linux's other libraries set no errno, and the original may need no libm. */
static __inline__ void nt_set_domain_error(void)
{
    (void)nt_swap_errno;
#if defined __linux__ && (defined __GLIBC__ || defined __gnu_linux__)
    nt_swap_errno(33);
#elif !defined __linux__ && !defined __NO_MATH_ERRNO__
    volatile double nt_root = -1;
    nt_root = __builtin_sqrt(nt_root);
#endif
}

/* The error that comes last in the original's order, and its place in that order. */
typedef struct { int nt_code, nt_parts; char nt_lock; long nt_place[25]; } nt_errors;

/* Takes the error out of errno, if there is one. */
static void nt_note_errno(nt_errors *, const long *, int) __attribute__((__noinline__, __unused__));
static void nt_note_errno(nt_errors *nt_last, const long *nt_place, int nt_parts)
{
    const int nt_code = nt_swap_errno(0);
    int nt_i = 0;
    if (!nt_code)
        return;
    while (__atomic_test_and_set(&nt_last->nt_lock, __ATOMIC_ACQUIRE))
        continue;
    while (nt_i < nt_parts && nt_i < nt_last->nt_parts && nt_place[nt_i] == nt_last->nt_place[nt_i])
        nt_i++;
    if (nt_i == nt_parts || nt_i == nt_last->nt_parts || nt_place[nt_i] > nt_last->nt_place[nt_i]) {
        for (nt_last->nt_code = nt_code, nt_last->nt_parts = nt_parts; nt_i < nt_parts; nt_i++)
            nt_last->nt_place[nt_i] = nt_place[nt_i];
    }
    __atomic_clear(&nt_last->nt_lock, __ATOMIC_RELEASE);
}

/* A thread's floating-point modes and exception flags. On x86, those of SSE and then those of the x87. */
typedef struct { unsigned long nt_modes, nt_flags; } nt_environment;

/* 0 if it is not known how. */
static __inline__ int nt_get_environment(nt_environment *nt_e)
{
#if defined __x86_64__
    unsigned nt_sse;
    unsigned short nt_control, nt_status;
    __asm__ __volatile__("stmxcsr %0\n\tfnstcw %1\n\tfnstsw %2" : "=m"(nt_sse), "=m"(nt_control), "=m"(nt_status) : : "memory");
    nt_e->nt_modes = (nt_sse & ~63U) | (unsigned long)nt_control << 32;
    nt_e->nt_flags = (nt_sse & 63) | (unsigned long)(nt_status & 63) << 32;
    return 1;
#elif defined __aarch64__
    __asm__ __volatile__("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(nt_e->nt_modes), "=r"(nt_e->nt_flags) : : "memory");
    return 1;
#else
    return (int)(nt_e->nt_modes = nt_e->nt_flags = 0);
#endif
}

static __inline__ void nt_set_environment(nt_environment nt_e)
{
#if defined __x86_64__
    const unsigned nt_sse = (unsigned)(nt_e.nt_modes | nt_e.nt_flags);
    unsigned nt_x87[7];
    __asm__ __volatile__("fnstenv %0" : "=m"(nt_x87));
    nt_x87[0] = (unsigned)(nt_e.nt_modes >> 32);
    nt_x87[1] = (nt_x87[1] & ~0x80FFU) | (unsigned)(nt_e.nt_flags >> 32);
    __asm__ __volatile__("fldenv %0\n\tldmxcsr %1" : : "m"(nt_x87), "m"(nt_sse) : "memory");
#elif defined __aarch64__
    __asm__ __volatile__("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(nt_e.nt_modes), "r"(nt_e.nt_flags) : "memory");
#else
    (void)nt_e;
#endif
}

/* Gives a worker its own modes back, and adds the exceptions that it has raised to `nt_all`. */
static __inline__ void nt_leave_environment(nt_environment nt_own, nt_environment *nt_all)
{
    nt_environment nt_now;
    nt_get_environment(&nt_now);
    __atomic_fetch_or(&nt_all->nt_flags, nt_now.nt_flags, __ATOMIC_RELAXED);
    nt_set_environment(nt_own);
}

/* A linear congruential generator, with Knuth's constants. */
static __inline__ long nt_random_below(long nt_limit, unsigned long *nt_state)
{
    *nt_state = *nt_state * 6364136223846793005UL + 1442695040888963407UL;
    return (long)((*nt_state >> 40) * (unsigned long)(nt_limit > 0 ? nt_limit : 0) >> 24);
}

/* A loop that OpenMP shares, or a part of one. */
typedef struct { long nt_start, nt_step, nt_trips; } nt_loop;

/* Describes a loop, and multiplies the trips of its nest by its own. 0 unless it runs, and its counter stays in range. */
static __inline__ int nt_count_loop(nt_loop *, long *, long, long, int, long, int, int, long, long) __attribute__((__unused__));
static __inline__ int nt_count_loop(nt_loop *nt_l, long *nt_all, long nt_start, long nt_bound, int nt_includes_bound,
    long nt_step, int nt_sign, int nt_direction, long nt_least, long nt_greatest)
{
    long nt_distance, nt_stride, nt_after;
    if (nt_start < nt_least || nt_start > nt_greatest || nt_bound < nt_least || nt_bound > nt_greatest
        || nt_step < -nt_greatest || nt_step > nt_greatest)
        return 0;
    nt_distance = (nt_bound - nt_start) * nt_direction + nt_includes_bound;
    nt_stride = nt_step * nt_sign * nt_direction;
    if (nt_distance <= 0 || nt_stride <= 0)
        return 0;
    nt_l->nt_start = nt_start;
    nt_l->nt_step = nt_step * nt_sign;
    nt_l->nt_trips = (nt_distance - 1) / nt_stride + 1;
    nt_after = nt_start + nt_l->nt_trips * nt_l->nt_step;
    return nt_after >= nt_least && nt_after <= nt_greatest && !__builtin_mul_overflow(*nt_all, nt_l->nt_trips, nt_all)
        && *nt_all < 1L << 60;
}

/* How many threads a new team would have. */
static __inline__ int nt_max_threads(void) __attribute__((__unused__));
#ifdef __APPLE__
extern int nt_omp_max_threads(void) __asm__("_omp_get_max_threads");
#else
extern int nt_omp_max_threads(void) __asm__("omp_get_max_threads");
#endif
static __inline__ int nt_max_threads(void)
{
#ifdef _OPENMP
    return nt_omp_max_threads();
#else
    return 1;
#endif
}

/* How many threads of the team get any iterations. The added code includes no header. */
static __inline__ long nt_busy_threads(long) __attribute__((__unused__));
#ifdef __APPLE__
extern int nt_team_size(void) __asm__("_omp_get_num_threads");
#else
extern int nt_team_size(void) __asm__("omp_get_num_threads");
#endif
static __inline__ long nt_busy_threads(long nt_trips)
{
#ifdef _OPENMP
    const long nt_threads = nt_team_size();
    return nt_threads < nt_trips ? nt_threads : nt_trips;
#else
    return nt_trips > 0;
#endif
}

/* Where a thread's share starts under schedule(static), as gcc and clang have it: `nowait` may rely on that. */
static __inline__ long nt_even_start(long, long, long) __attribute__((__unused__));
static __inline__ long nt_even_start(long nt_trips, long nt_blocks, long nt_block)
{
    const long nt_longer = nt_trips % nt_blocks;
    return nt_trips / nt_blocks * nt_block + (nt_block < nt_longer ? nt_block : nt_longer);
}

static __inline__ long nt_fixed_start(long, long, long) __attribute__((__unused__));
static __inline__ long nt_fixed_start(long nt_trips, long nt_size, long nt_block)
{
    return nt_block * nt_size < nt_trips ? nt_block * nt_size : nt_trips;
}

/* The largest box of a nest's iterations that starts at the one numbered `at` and ends before `end`. Gives its size. */
static __inline__ long nt_take_box(nt_loop *, const nt_loop *, int, long, long) __attribute__((__unused__));
static __inline__ long nt_take_box(nt_loop *nt_box, const nt_loop *nt_nest, int nt_depth, long nt_at, long nt_end)
{
    const long nt_left = nt_end - nt_at;
    long nt_size = 1;
    int nt_is_whole = 1;
    while (nt_depth-- > 0) {
        const long nt_all = nt_nest[nt_depth].nt_trips, nt_index = nt_depth ? nt_at % nt_all : nt_at;
        const long nt_wanted = nt_is_whole ? nt_left / nt_size : 1;
        const long nt_taken = nt_wanted < nt_all - nt_index ? nt_wanted : nt_all - nt_index;
        nt_box[nt_depth].nt_step = nt_nest[nt_depth].nt_step;
        nt_box[nt_depth].nt_start = nt_nest[nt_depth].nt_start + nt_index * nt_nest[nt_depth].nt_step;
        nt_box[nt_depth].nt_trips = nt_taken;
        nt_is_whole &= nt_taken == nt_all;
        nt_size *= nt_taken;
        nt_at /= nt_all;
    }
    return nt_size;
}
