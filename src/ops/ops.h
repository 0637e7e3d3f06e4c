/* Indices into tw_operators. */
#pragma once

enum { TW_OP_TRIU, TW_OP_TRIL, TW_OP_BAND_PART, TW_OP_FLOOR, TW_OP_COUNT };
