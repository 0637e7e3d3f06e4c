/* Each *_cpu.c file is compiled once per instruction set, with TW_ISA set to its name. */
#pragma once

#define TW_JOIN(name, isa) name##_##isa
#define TW_JOIN_EXPANDED(name, isa) TW_JOIN(name, isa)

/* In such a file: the name of this build of a function or table. */
#define TW_FOR_ISA(name) TW_JOIN_EXPANDED(name, TW_ISA)

/* Anywhere: all builds of it, in the order of tw_isa, for a declaration or an initialiser. */
#ifdef __x86_64__
#define TW_EACH_ISA(name) name##_baseline, name##_avx2, name##_avx512
#else
#define TW_EACH_ISA(name) name##_baseline
#endif
