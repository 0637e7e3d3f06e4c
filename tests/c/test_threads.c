/* One context from many threads, and from a forked child. */
#include "harness.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static const char threaded[] = "triu float32 700x700 k=3";

static void *work(void *unused) {
    for (const char *const *line = self_test_cases; *line; line++)
        CHECK_THAT(verify_line(context, device, *line, NULL, 1), "%s: %s", *line, verify_error());
    CHECK_THAT(verify_line(context, device, threaded, NULL, 1), "%s", verify_error());
    return unused;
}

void test_threads(void) {
    pthread_t threads[8];
    for (int t = 0; t < TW_COUNT(threads); t++)
        CHECK(pthread_create(&threads[t], NULL, work, NULL) == 0);
    for (int t = 0; t < TW_COUNT(threads); t++)
        pthread_join(threads[t], NULL);
    if (device.type != TW_CPU) return;

    check_problem(NULL, "%s", threaded);
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(!verify_line(context, device, threaded, NULL, 1));
    }
    int outcome = -1;
    CHECK(waitpid(child, &outcome, 0) == child && outcome == 0);
}
