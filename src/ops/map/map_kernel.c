/* The map kernel. A thread takes ITEMS packs of VECTOR elements, consecutive in the order of out's axes.
 *
 * - It reads its elements of both inputs before it writes them, so `out` may be either input.
 * - A pack that overhangs either end is left to a task of its own, and nothing outside a tensor is read.
 *
 * OP, COMPUTE                 the operation and its arithmetic
 * OUT, A, B, COMMON           the operands' types, and the one that the operation is defined in
 * OUT_ACCESS, A_ACCESS, B_ACCESS   see map_args.h
 * RAGGED                      a pack may run on into the next row
 * STRIDES                     a block takes several tasks
 * MAP_AXES, WIDE */
#include "device/pack.h"
#include "ops/map/map_device.h"

#define TILED (A_ACCESS == MAP_TILE || B_ACCESS == MAP_TILE)

typedef struct place {
    tw_index offset[MAP_OPERANDS];
    tw_index index[2]; /* on the first two axes */
} place;

TW_INLINE place locate(const map_args *args, tw_index rest) {
    const int axes = MAP_AXES == MAP_MAX_AXES ? args->axes : MAP_AXES;
    place p = {{0, 0, 0}, {0, 0}};
#if MAP_AXES == MAP_MAX_AXES
    TW_NO_UNROLL
#endif
    for (int a = 0; a < axes; a++) {
        const tw_index i = a == axes - 1 ? rest : tw_split(&rest, &args->axis[a].size);
        if (a == 0) p.index[0] = i;
        if (a == 1) p.index[1] = i;
        TW_UNROLL
        for (int slot = 0; slot < MAP_OPERANDS && !(TILED && a < 2); slot++)
            p.offset[slot] += i * (tw_index)args->axis[a].stride[slot];
    }
    return p;
}

TW_INLINE char *address_of(const map_args *args, int slot, int type, tw_index offset) {
    return args->data[slot] + (i64)offset * TW_SIZE(type);
}

/* A pack that lies in one row. */
TW_INLINE void move_in_row(const map_args *args, int slot, int type, int access, tw_index offset,
                           tw_chunk *pack, bool storing) {
    if (access == MAP_FLAT || access == MAP_ROW) {
        if (storing)
            tw_store_pack(address_of(args, slot, type, offset), *pack, VECTOR * TW_SIZE(type));
        else
            *pack = tw_load_pack(address_of(args, slot, type, offset), VECTOR * TW_SIZE(type));
        return;
    }
    const tw_index step = access == MAP_SHIFTED ? 1 : (tw_index)args->axis[0].stride[slot];
    TW_UNROLL
    for (int e = 0; e < (access == MAP_SPLAT ? 1 : VECTOR); e++) {
        if (storing)
            tw_store_element(address_of(args, slot, type, offset + e * step), *pack, e, type);
        else
            tw_load_element(pack, e, address_of(args, slot, type, offset + e * step), type);
    }
}

TW_INLINE tw_number in_common_type(tw_number value) {
    return tw_unpack(tw_repack(&value, 1, COMMON), 0, COMMON);
}

TW_INLINE tw_number input_value(const map_args *args, int type, int access, tw_chunk pack, int e) {
    if (type == MAP_NUMBER) return tw_from_words(args->number);
    const tw_number value = tw_unpack(pack, access == MAP_SPLAT ? 0 : e, type);
    return !TW_INTEGER && MAP_ROUNDS(type, COMMON) ? in_common_type(value) : value;
}

TW_INLINE tw_chunk apply(const map_args *args, tw_chunk a, tw_chunk b, int count) {
    tw_number results[VECTOR];
    TW_UNROLL
    for (int e = 0; e < count; e++) {
        results[e] =
            map_apply(OP, input_value(args, A, A_ACCESS, a, e), input_value(args, B, B_ACCESS, b, e));
        if (OUT != COMMON) results[e] = in_common_type(results[e]);
    }
    return tw_repack(results, count, OUT);
}

#if !TILED

TW_INLINE tw_chunk load(const map_args *args, int slot, int type, int access, tw_index first, place p) {
    tw_chunk pack = {{0, 0, 0, 0}};
    if (type == MAP_NUMBER) return pack;
    const bool inside = first >= VECTOR && first + 2 * VECTOR <= (tw_index)args->count;
    if (access == MAP_SHIFTED && VECTOR * TW_SIZE(type) == TW_CHUNK && TW_SIZE(type) < 4 && inside)
        return tw_load_shifted(address_of(args, slot, type, first));
    if (access <= MAP_SHIFTED || !RAGGED || p.index[0] + VECTOR <= (tw_index)args->axis[0].size.size) {
        move_in_row(args, slot, type, access, access <= MAP_SHIFTED ? first : p.offset[slot], &pack, false);
        return pack;
    }
    TW_UNROLL
    for (int e = 0; e < (access == MAP_SPLAT ? 1 : VECTOR); e++)
        tw_load_element(&pack, e, address_of(args, slot, type, locate(args, first + e).offset[slot]), type);
    return pack;
}

/* A thread takes one element from before the first whole pack, or from after the last. */
TW_INLINE void run_ends(const map_args *args) {
    const tw_index count = (tw_index)args->count, own = (tw_index)(tw_thread() % VECTOR),
                   head = -args->gpu.lead & (VECTOR - 1),
                   tail = tw_index_max(((count + args->gpu.lead) & -VECTOR) - args->gpu.lead, head),
                   index = tw_thread() < VECTOR ? own : tail + own;
    tw_await_stream();
    if (tw_thread() >= 2 * VECTOR || index >= count || (tw_thread() < VECTOR && own >= head)) return;
    const place p = locate(args, index);
    tw_chunk a = {{0, 0, 0, 0}}, b = a;
    if (A != MAP_NUMBER) tw_load_element(&a, 0, address_of(args, MAP_A, A, p.offset[MAP_A]), A);
    if (B != MAP_NUMBER) tw_load_element(&b, 0, address_of(args, MAP_B, B, p.offset[MAP_B]), B);
    tw_store_element(address_of(args, MAP_OUT, OUT, p.offset[MAP_OUT]), apply(args, a, b, 1), 0, OUT);
}

TW_INLINE void run_task(const map_args *args, tw_index task) {
    if (VECTOR > 1 && task == (tw_index)args->gpu.ends_task) {
        run_ends(args);
        return;
    }
    const tw_index count = (tw_index)args->count, step = (tw_index)tw_threads() * VECTOR;
    const tw_index start = task * step * ITEMS + (tw_index)tw_thread() * VECTOR - args->gpu.lead;
    const tw_chunk zeros = {{0, 0, 0, 0}};
    tw_chunk a[ITEMS], b[ITEMS];
    place places[ITEMS];
    TW_UNROLL
    for (int item = 0; item < ITEMS; item++) {
        const tw_index first = start + item * step;
        const bool whole = first >= 0 && first + VECTOR <= count;
        places[item] = locate(args, whole ? first : 0);
        if (item == 0 && whole && task < (tw_index)args->gpu.first_wave) {
            /* Not a broadcast operand: thousands of requests for one line would queue in L2. */
            if (A != MAP_NUMBER && A_ACCESS <= MAP_SHIFTED) tw_prefetch(address_of(args, MAP_A, A, first));
            if (B != MAP_NUMBER && B_ACCESS <= MAP_SHIFTED) tw_prefetch(address_of(args, MAP_B, B, first));
        }
        if (item == 0) tw_await_stream();
        a[item] = whole ? load(args, MAP_A, A, A_ACCESS, first, places[item]) : zeros;
        b[item] = whole ? load(args, MAP_B, B, B_ACCESS, first, places[item]) : zeros;
    }
    TW_UNROLL
    for (int item = 0; item < ITEMS; item++) {
        const tw_index first = start + item * step;
        tw_chunk result = apply(args, a[item], b[item], VECTOR);
        if (first >= 0 && first + VECTOR <= count)
            move_in_row(args, MAP_OUT, OUT, OUT_ACCESS,
                        OUT_ACCESS <= MAP_SHIFTED ? first : places[item].offset[MAP_OUT], &result, true);
    }
}

#else

/* A task is a square of the first two axes. */
enum { SIDE = MAP_TILE_SIDE(A, B), ROW_PACKS = SIDE / VECTOR, TURNS = SIDE * ROW_PACKS / MAP_TILE_THREADS };

/* The element at (j, i) of an input's tile. B's tile follows A's. */
TW_INLINE char *in_tile(int slot, int type, int j, int i) {
    return tw_shared() + (slot == MAP_B && A_ACCESS == MAP_TILE ? SIDE * MAP_TILE_PITCH(SIDE, A) : 0) +
           j * MAP_TILE_PITCH(SIDE, type) + i * TW_SIZE(type);
}

/* Where a thread's pack starts in the tile. Packs run along the axis `along`, and turns step along the other.
 */
typedef struct spot {
    int at[2], along, moved;
    bool inside;
} spot;

TW_INLINE spot find_spot(const map_args *args, place corner, int turn, int along) {
    spot s;
    s.along = along;
    s.moved = turn * (MAP_TILE_THREADS / ROW_PACKS);
    s.at[along] = (int)(tw_thread() % ROW_PACKS) * VECTOR;
    s.at[1 - along] = (int)(tw_thread() / ROW_PACKS);
    const tw_index room[2] = {(tw_index)args->extent[0] - corner.index[0] * SIDE - s.at[0],
                              (tw_index)args->extent[1] - corner.index[1] * SIDE - s.at[1]};
    s.inside = s.moved < (room[along] > 0 ? room[1 - along] : 0);
    s.at[1 - along] += s.moved;
    return s;
}

/* All but the last step is the same for every turn. */
TW_INLINE tw_index offset_of(const map_args *args, int slot, place corner, spot s) {
    tw_index offset = corner.offset[slot];
    TW_UNROLL
    for (int a = 0; a < 2; a++)
        offset = tw_step(offset, corner.index[a] * SIDE + (s.at[a] - (a == s.along ? 0 : s.moved)),
                         args->axis[a].stride[slot]);
    return tw_step(offset, s.moved, args->axis[1 - s.along].stride[slot]);
}

TW_INLINE tw_chunk load(const map_args *args, int slot, int type, int access, place corner, int turn) {
    const spot s = find_spot(args, corner, turn, access == MAP_TILE);
    tw_chunk pack = {{0, 0, 0, 0}};
    if (type != MAP_NUMBER && s.inside)
        move_in_row(args, slot, type,
                    access != MAP_TILE ? access
                    : VECTOR > 1       ? MAP_ROW
                                       : MAP_GATHER,
                    offset_of(args, slot, corner, s), &pack, false);
    return pack;
}

TW_INLINE void put_in_tile(const map_args *args, int slot, int type, place corner, int turn, tw_chunk pack) {
    const spot s = find_spot(args, corner, turn, 1);
    const int bytes = VECTOR * TW_SIZE(type), piece = bytes < 4 ? bytes : TW_SIZE(type) > 4 ? 8 : 4;
    TW_UNROLL
    for (int n = 0; n < bytes / piece; n++)
        tw_store_field(in_tile(slot, type, s.at[0], s.at[1]) + n * piece, pack, n, piece);
}

TW_INLINE tw_chunk take_from_tile(int slot, int type, spot s) {
    tw_chunk pack = {{0, 0, 0, 0}};
    TW_UNROLL
    for (int e = 0; e < VECTOR; e++)
        tw_load_element(&pack, e, in_tile(slot, type, s.at[0] + e, s.at[1]), type);
    return pack;
}

TW_INLINE void run_task(const map_args *args, tw_index task) {
    const place corner = locate(args, task);
    tw_chunk a[TURNS], b[TURNS];
    tw_await_stream();
    TW_UNROLL
    for (int turn = 0; turn < TURNS; turn++) {
        a[turn] = load(args, MAP_A, A, A_ACCESS, corner, turn);
        b[turn] = load(args, MAP_B, B, B_ACCESS, corner, turn);
    }
    if (STRIDES) tw_barrier(); /* the last task is done with the tiles */
    TW_UNROLL
    for (int turn = 0; turn < TURNS; turn++) {
        if (A_ACCESS == MAP_TILE) put_in_tile(args, MAP_A, A, corner, turn, a[turn]);
        if (B_ACCESS == MAP_TILE) put_in_tile(args, MAP_B, B, corner, turn, b[turn]);
    }
    tw_barrier();
    TW_UNROLL
    for (int turn = 0; turn < TURNS; turn++) {
        const spot s = find_spot(args, corner, turn, 0);
        tw_chunk result = apply(args, A_ACCESS == MAP_TILE ? take_from_tile(MAP_A, A, s) : a[turn],
                                B_ACCESS == MAP_TILE ? take_from_tile(MAP_B, B, s) : b[turn], VECTOR);
        if (s.inside)
            move_in_row(args, MAP_OUT, OUT, OUT_ACCESS, offset_of(args, MAP_OUT, corner, s), &result, true);
    }
}

#endif

TW_KERNEL(tw_map_kernel, map_args, 512) {
    tw_index task = (tw_index)tw_block();
    do
        run_task(&args, task);
    while (STRIDES && (task += (tw_index)tw_blocks()) < (tw_index)args.tasks);
}
