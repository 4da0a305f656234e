/* The memory that one call of a region touches, as runs of equally spaced elements. */

enum { WRITTEN = 1, UNBOUNDED = 2, PLAIN_DATA = 4 };
/* The kind of an object that is restored between runs, but that only the original assigns. */
enum { STATE = 's' };

struct dimension {
    long long first, last, stride, is_table;
};

struct run {
    char *start;
    size_t count;
    ptrdiff_t stride;
    /* Of its first element, in the row-major order of the array's subscripts. */
    size_t ordinal;
};

struct array {
    const char *name;
    int kind, size, flags, rank;
    char *address;
    struct dimension *dimensions;
    struct run *runs;
    size_t run_count, elements;
};

struct parameter {
    int index;
    long long value;
};

struct footprint {
    struct array *arrays;
    struct parameter *parameters;
    size_t array_count, parameter_count;
    /* Null if the guard declined. */
    void *arguments;
};

#define EACH_ARRAY(array, footprint) \
    for (struct array *array = (footprint)->arrays; array != (footprint)->arrays + (footprint)->array_count; array++)
#define EACH_RUN(run, array) for (struct run *run = (array)->runs; run != (array)->runs + (array)->run_count; run++)

struct mapping {
    uintptr_t start, end;
};

struct mappings {
    struct mapping *items;
    size_t count;
};

static struct mappings read_mappings(int must_be_writable)
{
    struct mappings found = {0};
    FILE *file = fopen("/proc/self/maps", "r");
    if (!file)
        give_up("cannot be measured, because /proc/self/maps cannot be read");
    unsigned long start, end;
    char rights[5];
    while (fscanf(file, "%lx-%lx %4s%*[^\n]", &start, &end, rights) == 3) {
        if (rights[0] != 'r' || (must_be_writable && rights[1] != 'w'))
            continue;
        if (found.count > 0 && found.items[found.count - 1].end == start)
            found.items[found.count - 1].end = end;
        else
            *PUSH(found.items, found.count) = (struct mapping){start, end};
    }
    fclose(file);
    return found;
}

static int is_mapped(const struct mappings *mappings, struct mapping wanted)
{
    for (size_t i = 0; i < mappings->count; i++)
        if (wanted.end <= mappings->items[i].end)
            return mappings->items[i].start <= wanted.start && wanted.start < wanted.end;
    return 0;
}

static char *element_of(const struct run *run, size_t index)
{
    return run->start + (ptrdiff_t)index * run->stride;
}

static struct mapping hull_of(const struct run *run, size_t size)
{
    uintptr_t first = (uintptr_t)run->start, last = (uintptr_t)element_of(run, run->count - 1);
    return run->stride < 0 ? (struct mapping){last, first + size} : (struct mapping){first, last + size};
}

static size_t extent_of(const struct dimension *dimension)
{
    return dimension->last < dimension->first ? 0 : dimension->last - dimension->first + 1;
}

static double box_bytes(const struct array *array)
{
    double bytes = array->size;
    for (int d = 0; d < array->rank; d++)
        bytes *= extent_of(&array->dimensions[d]);
    return bytes;
}

/* The corners of a box of subscripts need not exist, as when the accesses form a band. */
static void add_run(struct array *array, struct run run, const struct mappings *usable)
{
    if (!is_mapped(usable, hull_of(&run, array->size))) {
        size_t half = run.count / 2;
        if (half > 0) {
            struct run rest = {element_of(&run, half), run.count - half, run.stride, run.ordinal + half};
            run.count = half;
            add_run(array, run, usable);
            add_run(array, rest, usable);
        }
        return;
    }
    array->elements += run.count;
    struct run *last = array->run_count ? &array->runs[array->run_count - 1] : NULL;
    if (last && element_of(last, last->count) == run.start && last->ordinal + last->count == run.ordinal)
        last->count += run.count;
    else
        *PUSH(array->runs, array->run_count) = run;
}

static void add_runs(struct array *array, int depth, char *base, size_t ordinal, const struct mappings *readable,
                     const struct mappings *usable)
{
    if (depth == array->rank) {
        add_run(array, (struct run){base, 1, array->size, ordinal}, usable);
        return;
    }
    const struct dimension *dimension = &array->dimensions[depth];
    size_t extent = extent_of(dimension);
    struct run row = {base + dimension->first * dimension->stride, extent, dimension->stride, ordinal * extent};
    if (depth == array->rank - 1 && !dimension->is_table) {
        add_run(array, row, usable);
        return;
    }
    for (size_t i = 0; i < extent; i++) {
        char *inner = element_of(&row, i);
        if (dimension->is_table) {
            if (!is_mapped(readable, (struct mapping){(uintptr_t)inner, (uintptr_t)inner + sizeof inner}))
                continue;
            memcpy(&inner, inner, sizeof inner);
        }
        add_runs(array, depth + 1, inner, row.ordinal + i, readable, usable);
    }
}

static void find_runs(struct footprint *footprint)
{
    struct mappings readable = read_mappings(0), writable = read_mappings(1);
    EACH_ARRAY(array, footprint)
        if (box_bytes(array) > 0)
            add_runs(array, 0, array->address, 0, &readable, array->flags & WRITTEN ? &writable : &readable);
    free(readable.items);
    free(writable.items);
}

/* Written arrays exist five times over: in the program, before, after, and in the workers of a comparison. */
static void require_memory(const struct footprint *footprint, int counts_inputs)
{
    double needed = 0, present = (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    EACH_ARRAY(array, footprint)
        needed += box_bytes(array) * (array->flags & WRITTEN ? 5 : counts_inputs);
    if (needed > present) {
        say("fatal needs %.0f MB to be measured, and this machine has %.0f MB; use smaller sizes", needed / 1e6,
            present / 1e6);
        _exit(1);
    }
}

/* The bytes of the arrays' pages that the program has yet to touch, and so has yet to pay for. */
static size_t untouched_bytes(const struct footprint *footprint)
{
    size_t page = sysconf(_SC_PAGESIZE), untouched = 0;
    unsigned char is_resident[1024];
    EACH_ARRAY(array, footprint)
        EACH_RUN(run, array) {
            struct mapping hull = hull_of(run, array->size);
            for (uintptr_t start = hull.start & -page; start < hull.end; start += sizeof is_resident * page) {
                size_t pages = (hull.end - start + page - 1) / page;
                pages = pages < sizeof is_resident ? pages : sizeof is_resident;
                int is_known = mincore((void *)start, pages * page, is_resident) == 0;
                for (size_t i = 0; i < pages; i++)
                    untouched += is_known && is_resident[i] & 1 ? 0 : page;
            }
        }
    return untouched;
}

static void evict_line(const char *address)
{
#if defined __x86_64__
    __asm__ volatile("clflush %0" : : "m"(*address));
#elif defined __aarch64__
    __asm__ volatile("dc civac, %0" : : "r"(address));
#endif
}

/* Takes the large arrays out of every cache. A program has most likely just made a small one. */
static void evict(const struct footprint *footprint)
{
    enum { LARGE_BYTES = 32 << 10, LINE_BYTES = 64 };
    EACH_ARRAY(array, footprint)
        if (array->elements * array->size >= LARGE_BYTES)
            EACH_RUN(run, array) {
                size_t pitch = labs(run->stride), step = pitch && pitch < LINE_BYTES ? LINE_BYTES / pitch : 1;
                for (size_t index = 0; index < run->count; index += step)
                    evict_line(element_of(run, index));
            }
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* An image holds the elements of the written arrays, in order and with no gaps. So it does not depend on addresses or
   padding, and can pass between programs. */
static size_t image_bytes(const struct footprint *footprint)
{
    size_t bytes = 0;
    EACH_ARRAY(array, footprint)
        if (array->flags & WRITTEN)
            bytes += array->elements * array->size;
    return bytes;
}

static void copy_elements(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride, size_t count, int size)
{
    if (to_stride == size && from_stride == size)
        memcpy(to, from, count * size);
    else
        for (; count > 0; count--, to += to_stride, from += from_stride)
            size == 8 ? memcpy(to, from, 8) : size == 4 ? memcpy(to, from, 4) : memcpy(to, from, size);
}

enum direction { TO_IMAGE, FROM_IMAGE };

static void copy_image(const struct footprint *footprint, enum direction direction, char *image)
{
    EACH_ARRAY(array, footprint) {
        if (!(array->flags & WRITTEN))
            continue;
        EACH_RUN(run, array) {
            if (direction == TO_IMAGE)
                copy_elements(image, array->size, run->start, run->stride, run->count, array->size);
            else
                copy_elements(run->start, run->stride, image, array->size, run->count, array->size);
            image += run->count * array->size;
        }
    }
}

/* A stored image only saves a run of the original, so a full disk is no error. */
static int save_image(const char *path, const char *image, size_t bytes)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (file < 0)
        return 0;
    int is_whole = write_fully(file, image, bytes);
    close(file);
    if (!is_whole)
        unlink(path);
    return is_whole;
}

static int load_image(const char *path, char *image, size_t bytes)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return 0;
    int fits = fread(image, 1, bytes, file) == bytes && getc(file) == EOF;
    fclose(file);
    return fits;
}

static void forget(struct footprint *footprint)
{
    EACH_ARRAY(array, footprint) {
        free(array->dimensions);
        free(array->runs);
    }
    free(footprint->arrays);
    free(footprint->parameters);
    free(footprint->arguments);
    *footprint = (struct footprint){0};
}
