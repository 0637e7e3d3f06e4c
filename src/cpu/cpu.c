#include "cpu/cpu.h"

#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static tw_target processor = {.name = "cpu", .processors = 1};

/* GNU OpenMP's threads do not survive fork(), and a parallel region in the child waits for them for ever. Any
 * library in the parent may have started them, so a forked child stays on one thread. */
static bool forked;

static void note_fork(void) {
    forked = true;
}

/* For a library that is first loaded in the child: PF_FORKNOEXEC in field 9 of proc_pid_stat(5). */
static bool forked_before_loading(void) {
    enum { FORKED_WITHOUT_EXEC = 0x40, FIELDS_AFTER_NAME = 7 };
    char line[512];
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file) return false;
    const char *field = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    for (int f = 0; field && f < FIELDS_AFTER_NAME; f++)
        field = strchr(field + 1, ' ');
    return field && (strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC);
}

/* The features are those that CMakeLists.txt builds each instruction set with. */
static void detect_features(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
    processor.isa = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                            __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")
                        ? TW_ISA_AVX512
                        : TW_ISA_AVX2;
    processor.bfloat16_words = __builtin_cpu_supports("avx512bf16");
    processor.int8_words = __builtin_cpu_supports("avx512vnni");
    processor.amx = __builtin_cpu_supports("amx-bf16") && __builtin_cpu_supports("amx-int8");
#endif
}

static bool amx_is_granted;

/* The numbers are those of the kernel's xstate document. */
static void ask_for_amx(void) {
#ifdef __x86_64__
    enum { ARCH_REQ_XCOMP_PERM = 0x1023, XFEATURE_XTILEDATA = 18 };
    amx_is_granted = syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) == 0;
#endif
}

bool tw_cpu_claim_amx(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_for_amx);
    return amx_is_granted;
}

__attribute__((constructor)) static void start(void) {
    detect_features();
    forked = forked_before_loading();
    pthread_atfork(NULL, NULL, note_fork);
}

void tw_cpu_target(int threads, tw_target *target) {
    *target = processor;
    if (!forked) target->processors = threads ? threads : omp_get_max_threads();
}

static char model[96];

static void find_model(void) {
    struct utsname host;
    char line[256];
    snprintf(model, sizeof model, "%s CPU", uname(&host) == 0 ? host.machine : "host");
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file) && line[0] != '\n' &&
           sscanf(line, "model name : %95[^\n]", model) != 1)
        continue;
    if (file) fclose(file);
}

const char *tw_cpu_name(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_model);
    return model;
}

void tw_cpu_describe(int threads, tw_device_info *info) {
    tw_target target;
    tw_cpu_target(threads, &target);
    *info =
        (tw_device_info){.processors = target.processors,
                         .memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE)};
    snprintf(info->name, sizeof info->name, "%s", tw_cpu_name());
    snprintf(info->target, sizeof info->target, "%s", tw_cpu_knobs[TW_CPU_KNOB_ISA].names[processor.isa]);
}

void tw_cpu_run(const tw_target *target, const tw_step *step, const void *args) {
    if (step->blocks == 1 || target->processors == 1 || forked) {
        for (int64_t task = 0; task < step->blocks; task++)
            step->task(args, task);
        return;
    }
    /* The team keeps one size, because GNU OpenMP ends and restarts threads when it changes. Tasks that run
     * together are far apart, or their threads would queue to fault in the same huge page of a fresh result.
     */
    const int64_t team = target->processors, spread = (step->blocks + team - 1) / team;
    if (spread == 1) { /* a thread then finds its part of a repeated call's operands in its own cache */
#pragma omp parallel for schedule(static, 1) num_threads(target->processors)
        for (int64_t task = 0; task < step->blocks; task++)
            step->task(args, task);
        return;
    }
#pragma omp parallel for schedule(dynamic) num_threads(target->processors)
    for (int64_t turn = 0; turn < team * spread; turn++) {
        const int64_t task = turn % team * spread + turn / team;
        if (task < step->blocks) step->task(args, task);
    }
}
