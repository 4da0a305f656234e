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

typedef struct { nt_span nt_bytes; int nt_written; } nt_row;

/* The second half of the storage is for sorting. */
typedef struct { nt_row *nt_all; unsigned long nt_count, nt_room; } nt_rows;

static __inline__ void nt_add_row(nt_rows *nt_list, nt_span nt_s, int nt_written, int *nt_fits)
{
    if (nt_list->nt_count == nt_list->nt_room) {
        unsigned long nt_room = 2 * nt_list->nt_room + 16;
        void *nt_larger = __builtin_realloc(nt_list->nt_all, 2 * nt_room * sizeof(nt_row));
        if (!nt_larger) {
            *nt_fits = 0;
            return;
        }
        nt_list->nt_all = (nt_row *)nt_larger;
        nt_list->nt_room = nt_room;
    }
    nt_list->nt_all[nt_list->nt_count].nt_bytes = nt_s;
    nt_list->nt_all[nt_list->nt_count++].nt_written = nt_written;
}

/* Whether a span overlaps a row, where one of the two is written. */
static __inline__ int nt_meets_rows(const nt_rows *nt_list, nt_span nt_s, int nt_written)
{
    unsigned long nt_i;
    for (nt_i = 0; nt_i < nt_list->nt_count; nt_i++)
        if ((nt_written || nt_list->nt_all[nt_i].nt_written) && nt_overlap(nt_s, nt_list->nt_all[nt_i].nt_bytes))
            return 1;
    return 0;
}

static __inline__ unsigned long nt_rising_end(const nt_row *nt_r, unsigned long nt_i, unsigned long nt_n)
{
    while (nt_i + 1 < nt_n && nt_r[nt_i].nt_bytes.nt_begin <= nt_r[nt_i + 1].nt_bytes.nt_begin)
        nt_i++;
    return nt_i < nt_n ? nt_i + 1 : nt_n;
}

/* A natural merge sort: linear for the usual few runs of rising addresses. */
static __inline__ const nt_row *nt_sorted_rows(nt_rows *nt_list)
{
    unsigned long nt_n = nt_list->nt_count;
    nt_row *nt_from = nt_list->nt_all;
    while (nt_rising_end(nt_from, 0, nt_n) < nt_n) {
        nt_row *nt_to = nt_list->nt_all + (nt_from == nt_list->nt_all ? nt_list->nt_room : 0);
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
static __inline__ int nt_rows_overlap(nt_rows *nt_list)
{
    const nt_row *nt_r = nt_sorted_rows(nt_list);
    unsigned long nt_i, nt_any_end = 0, nt_written_end = 0;
    for (nt_i = 0; nt_i < nt_list->nt_count; nt_i++) {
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
