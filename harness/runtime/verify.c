/* Compares what a run wrote with what the original wrote, and looks for writes anywhere else nearby. */

/* Bytes watched on either side of a run of elements. */
enum { MARGIN = 256, SMALLEST_PAGE = 4096 };

/* Relative tolerances. Both are zero when every bit must agree. */
struct tolerance {
    double for_float, for_double;
};

#define LOAD(type) ({ type value; memcpy(&value, element, sizeof value); value; })

static long double value_of(const struct array *array, const char *element)
{
    int is_signed = array->kind == 'i';
    if (array->kind == 'f')
        return array->size == 4 ? LOAD(float) : array->size == 8 ? LOAD(double) : LOAD(long double);
    switch (array->size) {
    case 1: return is_signed ? (long double)LOAD(int8_t) : LOAD(uint8_t);
    case 2: return is_signed ? (long double)LOAD(int16_t) : LOAD(uint16_t);
    case 4: return is_signed ? (long double)LOAD(int32_t) : LOAD(uint32_t);
    default: return is_signed ? (long double)LOAD(int64_t) : LOAD(uint64_t);
    }
}

/* Much quicker, where the last bits of a long double do not matter. */
static inline double double_of(int size, const char *element)
{
    return size == 4 ? LOAD(float) : size == 8 ? LOAD(double) : (double)LOAD(long double);
}

static inline int has_same_bytes(int size, const char *first, const char *second)
{
    return 0 == (size == 8 ? memcmp(first, second, 8) : size == 4 ? memcmp(first, second, 4) : memcmp(first, second, size));
}

/* A sum that cancels has an error in proportion to its terms, for which the array's typical magnitude stands in. */
static double mean_magnitude(const struct array *array, const char *image)
{
    double mean = 0, weight = 1.0 / array->elements;
    for (size_t i = 0; i < array->elements; i++) {
        double value = double_of(array->size, image + i * array->size);
        mean += isfinite(value) ? fabs(value) * weight : 0;
    }
    return mean;
}

/* For elements whose bytes differ. */
static int are_equivalent(const struct array *array, const char *found, const char *expected, double tolerance,
                          double scale)
{
    if (array->kind == 'f' && tolerance > 0) {
        double ours = double_of(array->size, found), theirs = double_of(array->size, expected);
        if (isfinite(theirs))
            return fabs(ours - theirs) <= tolerance * (fabs(theirs) > scale ? fabs(theirs) : scale);
    }
    long double ours = value_of(array, found), theirs = value_of(array, expected);
    /* Rounding to an integer can turn the smallest difference into a whole one. */
    if (array->kind != 'f')
        return tolerance > 0 && fabsl(ours - theirs) <= 1;
    /* By value, since a NaN's payload and a long double's padding mean nothing. */
    return isnan(theirs) ? isnan(ours) : ours == theirs && !signbit(ours) == !signbit(theirs);
}

static void describe_mismatch(char *text, const struct array *array, size_t ordinal, const char *found,
                              const char *expected)
{
    FILE *stream = allocated(fmemopen(text, MESSAGE_BYTES, "w"));
    int digits = array->kind != 'f' || array->size > 8 ? 21 : array->size == 8 ? 17 : 9;
    fprintf(stream, "left %.*Lg in `%.200s", digits, value_of(array, found), array->name);
    for (int d = 0; d < array->rank; d++) {
        size_t index = ordinal;
        for (int inner = d + 1; inner < array->rank; inner++)
            index /= extent_of(&array->dimensions[inner]);
        fprintf(stream, "[%lld]", array->dimensions[d].first + (long long)(index % extent_of(&array->dimensions[d])));
    }
    fprintf(stream, "`, where the original leaves %.*Lg", digits, value_of(array, expected));
    fclose(stream);
}

static int array_agrees(const struct array *array, const char *expected, double tolerance, char *complaint)
{
    double scale = tolerance > 0 && array->kind == 'f' ? mean_magnitude(array, expected) : 0;
    EACH_RUN(run, array) {
        int is_same = run->stride == array->size && memcmp(run->start, expected, run->count * array->size) == 0;
        for (size_t i = 0; i < run->count && !is_same; i++) {
            const char *ours = element_of(run, i), *theirs = expected + i * array->size;
            if (!has_same_bytes(array->size, ours, theirs) && !are_equivalent(array, ours, theirs, tolerance, scale)) {
                describe_mismatch(complaint, array, run->ordinal + i, ours, theirs);
                return 0;
            }
        }
        expected += run->count * array->size;
    }
    return 1;
}

static int agrees(const struct footprint *footprint, const char *image, struct tolerance tolerances, char *complaint)
{
    /* A double that was computed from floats is no better than they are. */
    double tolerance = tolerances.for_double;
    EACH_ARRAY(array, footprint)
        if (array->kind == 'f' && array->size == sizeof(float))
            tolerance = tolerances.for_float;
    EACH_ARRAY(array, footprint) {
        if (!(array->flags & WRITTEN))
            continue;
        if (array->kind != STATE && !array_agrees(array, image, tolerance, complaint))
            return 0;
        image += array->elements * array->size;
    }
    return 1;
}

/* The first written array that holds a NaN, an infinity or a denormal number. */
static const struct array *first_abnormal(const struct footprint *footprint, const char *image)
{
    EACH_ARRAY(array, footprint) {
        if (!(array->flags & WRITTEN))
            continue;
        long double least = array->size == 4 ? FLT_MIN : array->size == 8 ? DBL_MIN : LDBL_MIN;
        for (size_t i = 0; array->kind == 'f' && i < array->elements; i++) {
            long double value = value_of(array, image + i * array->size);
            if (!isfinite(value) || (value != 0 && fabsl(value) < least))
                return array;
        }
        image += array->elements * array->size;
    }
    return NULL;
}

/* Each step is one-to-one, so a single changed word always shows. The four lanes are for speed. */
static uint64_t digest_of(struct mapping block, uint64_t digest)
{
#define MIX(lane, word) (lane = (lane ^ (word)) * UINT64_C(0x9e3779b97f4a7c15), lane ^= lane >> 32)
    typedef uint64_t __attribute__((may_alias)) word;
    uint64_t a = digest, b = 1, c = 2, d = 3;
    for (const word *words = (const word *)block.start; words < (const word *)block.end; words += 4)
        MIX(a, words[0]), MIX(b, words[1]), MIX(c, words[2]), MIX(d, words[3]);
    return a + scrambled(b + scrambled(c + scrambled(d)));
}

/* Margins stop at the edge of a page, since the next may be absent or be someone's stack. */
static struct mapping with_margins(struct mapping hull)
{
    uintptr_t page_start = hull.start & -(uintptr_t)SMALLEST_PAGE;
    uintptr_t page_end = (hull.end + SMALLEST_PAGE - 1) & -(uintptr_t)SMALLEST_PAGE;
    uintptr_t start = (hull.start - MARGIN) & -(uintptr_t)32, end = (hull.end + MARGIN) & -(uintptr_t)32;
    return (struct mapping){start < page_start ? page_start : start, end > page_end ? page_end : end};
}

/* Of an array's elements, the gaps between them and the bytes around them. */
static uint64_t neighbourhood_digest(const struct array *array)
{
    uint64_t digest = 0;
    struct mapping done = {0, 0};
    EACH_RUN(run, array) {
        struct mapping block = with_margins(hull_of(run, array->size));
        if (done.start <= block.start && block.start <= done.end) {
            if (block.end <= done.end)
                continue;
            block.start = done.end;
            done.end = block.end;
        } else {
            done = block;
        }
        digest = digest_of(block, digest);
    }
    return digest;
}
