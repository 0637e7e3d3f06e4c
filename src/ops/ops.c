/* The table of operators. Each one's arguments stand in the order that its family's header gives. */
#include "ops/ops.h"

#include "ops/band/band.h"
#include "ops/floor/floor.h"
#include "ops/map/map.h"
#include "ops/scan/scan.h"

#define INTEGER(name) {name, TW_ARGUMENT_INTEGER, false}
#define REQUIRED(name) {name, TW_ARGUMENT_INTEGER, true}
#define NUMBER(name) {name, TW_ARGUMENT_NUMBER, false}
#define FLAG(name) {name, TW_ARGUMENT_FLAG, false}
#define OPTION(name) {name, TW_ARGUMENT_OPTION, false}
#define SCAN REQUIRED("axis"), FLAG("reverse"), OPTION("start")
#define MAP(NAME, name)                                                                                      \
    [TW_OP_##NAME] = {#name, &tw_map_family, 2, {OPTION("number"), {"dtype", TW_ARGUMENT_TYPE, false}}},

const tw_operator tw_operators[TW_OP_COUNT + 1] = {
    [TW_OP_TRIU] = {"triu", &tw_band_family, 1, {INTEGER("k"), {0}, NUMBER("fill")}},
    [TW_OP_TRIL] = {"tril", &tw_band_family, 1, {INTEGER("k"), {0}, NUMBER("fill")}},
    [TW_OP_BAND_PART] = {"band_part",
                         &tw_band_family,
                         1,
                         {REQUIRED("lower"), REQUIRED("upper"), NUMBER("fill")}},
    [TW_OP_CUMSUM] = {"cumsum", &tw_scan_family, 1, {SCAN, FLAG("exclusive")}},
    [TW_OP_CUMPROD] = {"cumprod", &tw_scan_family, 1, {SCAN, FLAG("exclusive")}},
    [TW_OP_LOGCUMSUMEXP] = {"logcumsumexp", &tw_scan_family, 1, {SCAN, FLAG("exclusive")}},
    [TW_OP_CUMMAX] = {"cummax", &tw_extreme_scan_family, 1, {SCAN, FLAG("exclusive")}},
    [TW_OP_CUMMIN] = {"cummin", &tw_extreme_scan_family, 1, {SCAN, FLAG("exclusive")}},
    [TW_OP_LINEAR_SCAN] = {"linear_scan", &tw_linear_scan_family, 1, {SCAN, {0}, OPTION("decay")}},
    [TW_OP_FLOOR] = {"floor", &tw_floor_family, 1, {{0}}},
    MAP_OPERATIONS(MAP)};

const char *tw_operator_name(int index) {
    return index >= 0 && index < TW_OP_COUNT ? tw_operators[index].name : NULL;
}
