/* Maps on the CPU, a patch of the first two axes at a time. Dense rows of one type are worked on where they
 * lie; anything else goes through buffers that stay in L1. */
#include "core/integer.h"
#include "cpu/patch.h"
#include "cpu/vector.h"
#include "ops/map/map.h"
#include "ops/map/map_device.h"

typedef struct buffer {
    _Alignas(64) tw_number numbers[MAP_CPU_BYTES / sizeof(tw_number)];
} buffer;

/* Gives `count` numbers the values that the common type has for them. */
static const tw_number *in_common_type(const map_args *args, const tw_number *numbers, i64 count, buffer *to,
                                       buffer *spare) {
    const tw_patch narrow = {(char *)spare->numbers, args->cpu.common, count, 1, 1, 0};
    tw_write_patch(narrow, numbers);
    return tw_read_patch(narrow, to->numbers);
}

static const tw_number *read_input(const map_args *args, int slot, tw_patch p, buffer *to, buffer *spare) {
    if (p.type == MAP_NUMBER) return NULL;
    const tw_number *numbers = args->cpu.transposed[slot] ? tw_read_turned(p, to->numbers, spare->numbers)
                                                          : tw_read_patch(p, to->numbers);
    return !TW_INTEGER && MAP_ROUNDS(p.type, args->cpu.common)
               ? in_common_type(args, numbers, p.count * p.rows, to, spare)
               : numbers;
}

/* A dense row. `out` is apart from each input, or is that input. One input may be NULL, and is then `number`.
 */
typedef struct row {
    char *out;
    const char *a, *b;
    tw_number number;
    i64 count;
} row;

/* What is constant in one build of the loops. `fixed` is the slot that `number` stands for, or MAP_OUT. */
typedef struct form {
    int op, type, fixed;
} form;

TW_INLINE tw_number element_of(const char *data, int type, i64 n) {
    return type == COMPUTE ? ((const tw_number *)data)[n]
                           : tw_make(tw_read_part(data + n * TW_SIZE(type), type), 0);
}

TW_INLINE void apply_run(form f, row r, i64 first, int count, char *to) {
    const i64 size = TW_SIZE(f.type);
#if COMPUTE == TW_T_INT32
    if (size < 4)
        r.number = size == 1 ? (u8)r.number : (u16)r.number; /* so that the compiler keeps the lanes narrow */
#endif
#if defined(__F16C__) && COMPUTE == TW_T_FLOAT32
    if (f.type == TW_T_FLOAT16 && count > 1) {
        enum { RUN = TW_VECTOR_BYTES / sizeof(float) };
        for (int done = 0; done < count; done += RUN) {
            float left[RUN], right[RUN];
            if (f.fixed != MAP_A) tw_widen_halves((const u16 *)r.a + first + done, left, RUN);
            if (f.fixed != MAP_B) tw_widen_halves((const u16 *)r.b + first + done, right, RUN);
#pragma omp simd
            for (int n = 0; n < RUN; n++)
                left[n] = map_apply(f.op, f.fixed == MAP_A ? r.number : left[n],
                                    f.fixed == MAP_B ? r.number : right[n]);
            tw_narrow_halves(left, (u16 *)to + done, RUN);
        }
        return;
    }
#endif
#pragma omp simd
    for (int n = 0; n < count; n++) {
        const tw_number result =
            map_apply(f.op, f.fixed == MAP_A ? r.number : element_of(r.a, f.type, first + n),
                      f.fixed == MAP_B ? r.number : element_of(r.b, f.type, first + n));
        if (f.type == COMPUTE)
            ((tw_number *)to)[n] = result;
        else
            tw_write_part(to + n * size, tw_real_part(result), f.type);
    }
}

/* The last run overlaps the one before it, so it is computed before that one replaces its inputs. */
TW_INLINE void apply_row(form f, row r) {
    enum { SHORT = MAP_CPU_RUN };
    const i64 size = TW_SIZE(f.type);
    const int longest = (int)tw_max(TW_VECTOR_BYTES / size, SHORT);
    if (r.count < SHORT) {
        for (i64 n = 0; n < (r.count & (SHORT - 1)); n++)
            apply_run(f, r, n, 1, r.out + n * size);
        return;
    }
    tw_number last[SHORT];
    apply_run(f, r, r.count - SHORT, SHORT, (char *)last);
    i64 n = 0;
    for (; longest > SHORT && n + longest <= r.count; n += longest)
        apply_run(f, r, n, longest, r.out + n * size);
    for (; n + SHORT < r.count; n += SHORT)
        apply_run(f, r, n, SHORT, r.out + n * size);
    memcpy(r.out + (r.count - SHORT) * size, last, (size_t)(SHORT * size));
}

/* An input is fixed along each row if its step is 0. */
TW_INLINE void apply_rows(form f, const map_args *args, const tw_patch *p) {
    const i64 size = TW_SIZE(f.type);
    const tw_patch out = p[MAP_OUT], a = p[MAP_A], b = p[MAP_B], fixed = p[f.fixed];
    for (i64 n = 0; n < out.rows; n++) {
        const tw_number number = f.fixed == MAP_OUT || fixed.type == MAP_NUMBER
                                     ? tw_from_words(args->number)
                                     : element_of(fixed.data, f.type, n * fixed.row_step);
        apply_row(f, (row){out.data + n * out.row_step * size,
                           f.fixed == MAP_A ? NULL : a.data + n * a.row_step * size,
                           f.fixed == MAP_B ? NULL : b.data + n * b.row_step * size, number, out.count});
    }
}

TW_INLINE void apply_operation(int op, int type, const map_args *args, const tw_patch *p) {
    if (TW_INTEGER && op == MAP_DIV) return;
    if (!p[MAP_A].step)
        apply_rows((form){op, type, MAP_A}, args, p);
    else if (!p[MAP_B].step)
        apply_rows((form){op, type, MAP_B}, args, p);
    else
        apply_rows((form){op, type, MAP_OUT}, args, p);
}

#define APPLY_OPERATION(NAME, name)                                                                          \
    case MAP_##NAME: apply_operation(MAP_##NAME, type, args, p); break;

TW_INLINE void apply_as(int type, const map_args *args, const tw_patch *p) {
    switch (args->cpu.op) {
        MAP_OPERATIONS(APPLY_OPERATION)
    default: break;
    }
}

/* Sign does not matter to integers. */
static void apply(const map_args *args, const tw_patch *p) {
    if (COMPUTE == TW_T_FLOAT32 && p->type == TW_T_BFLOAT16)
        apply_as(TW_T_BFLOAT16, args, p);
    else if (COMPUTE == TW_T_FLOAT32 && p->type == TW_T_FLOAT16)
        apply_as(TW_T_FLOAT16, args, p);
    else if (COMPUTE == TW_T_INT32 && TW_SIZE(p->type) == 1)
        apply_as(TW_T_UINT8, args, p);
    else if (COMPUTE == TW_T_INT32 && TW_SIZE(p->type) == 2)
        apply_as(TW_T_UINT16, args, p);
    else
        apply_as(COMPUTE, args, p);
}

static void apply_in_buffers(const map_args *args, const tw_patch *p) {
    buffer buffers[MAP_OPERANDS], spare;
    const i64 count = p->count * p->rows;
    const bool converts = p[MAP_OUT].type != args->cpu.common,
               direct = !converts && tw_is_plain_patch(p[MAP_OUT]);
    tw_number *results = direct ? (tw_number *)p[MAP_OUT].data : buffers[MAP_OUT].numbers;
    tw_patch dense[MAP_OPERANDS] = {{(char *)results, COMPUTE, count, 1, 1, 0}};
    for (int slot = MAP_A; slot <= MAP_B; slot++) {
        /* One input may be a single element. */
        const bool fixed = !p[slot].step && (p[slot].rows == 1 || !p[slot].row_step) &&
                           (slot == MAP_A ? p[MAP_B].type != MAP_NUMBER : dense[MAP_A].step);
        const tw_patch own = fixed ? (tw_patch){p[slot].data, p[slot].type, 1, 0, 1, 0} : p[slot];
        char *numbers = (char *)read_input(args, slot, own, &buffers[slot], &spare);
        dense[slot] = (tw_patch){numbers, numbers ? COMPUTE : MAP_NUMBER, count, numbers && !fixed, 1, 0};
    }
    apply(args, dense);
    if (!direct)
        tw_write_patch(p[MAP_OUT],
                       converts ? in_common_type(args, results, count, &buffers[MAP_OUT], &spare) : results);
}

static void run_patch(const map_args *args, const i64 *index) {
    const i64 first[2] = {index[0] * args->cpu.patch[0], index[1] * args->cpu.patch[1]};
    const i64 count = tw_min(args->cpu.patch[0], args->extent[0] - first[0]),
              rows = tw_min(args->cpu.patch[1], args->extent[1] - first[1]);
    tw_patch p[MAP_OPERANDS];
    for (int slot = 0; slot < MAP_OPERANDS; slot++) {
        const int type = (int)args->cpu.type[slot];
        p[slot] = (tw_patch){args->data[slot],           type, count,
                             args->axis[0].stride[slot], rows, args->axis[1].stride[slot]};
        i64 offset = first[0] * p[slot].step + first[1] * p[slot].row_step;
        for (int a = 2; a < args->axes; a++)
            offset += index[a] * args->axis[a].stride[slot];
        if (offset) p[slot].data += offset * TW_SIZE(type);
    }
    (args->cpu.direct ? apply : apply_in_buffers)(args, p);
}

/* The axis that is `n`th fastest. */
TW_INLINE int walked(const map_args *args, int n) {
    return n < args->cpu.inner_axes ? n + 1 : n == args->cpu.inner_axes ? 0 : n;
}

void TW_FOR_NUMBER(tw_map_cpu)(const void *opaque, int64_t task) {
    const map_args *args = opaque;
    i64 index[MAP_MAX_AXES] = {0}, rest = task * args->cpu.patches_per_task;
    const i64 patches = tw_min(args->cpu.patches_per_task, args->tasks - rest);
    for (int n = 0; rest; rest /= args->axis[walked(args, n++)].size.size)
        index[walked(args, n)] = rest % args->axis[walked(args, n)].size.size;
    for (i64 patch = 0; patch < patches; patch++) {
        run_patch(args, index);
        for (int n = 0; n < args->axes && ++index[walked(args, n)] == args->axis[walked(args, n)].size.size;
             n++)
            index[walked(args, n)] = 0;
    }
}
