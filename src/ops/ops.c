/* The table of operators. Each one's arguments stand in the order that its family's header gives. */
#include "ops/ops.h"

#include "ops/band/band.h"
#include "ops/floor/floor.h"

#define INTEGER(name) {name, TW_ARGUMENT_INTEGER, false}
#define REQUIRED(name) {name, TW_ARGUMENT_INTEGER, true}
#define NUMBER(name) {name, TW_ARGUMENT_NUMBER, false}

const tw_operator tw_operators[TW_OP_COUNT + 1] = {
    [TW_OP_TRIU] = {"triu", &tw_band_family, 1, {INTEGER("k"), {0}, NUMBER("fill")}},
    [TW_OP_TRIL] = {"tril", &tw_band_family, 1, {INTEGER("k"), {0}, NUMBER("fill")}},
    [TW_OP_BAND_PART] = {"band_part",
                         &tw_band_family,
                         1,
                         {REQUIRED("lower"), REQUIRED("upper"), NUMBER("fill")}},
    [TW_OP_FLOOR] = {"floor", &tw_floor_family, 1, {{0}}},
};

const char *tw_operator_name(int index) {
    return index >= 0 && index < TW_OP_COUNT ? tw_operators[index].name : NULL;
}
