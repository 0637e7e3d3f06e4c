#include "command.h"
#include "verify/cases.h"

#include <stdio.h>

int command_check(const command *c) {
    int passed = 0, failed = 0;
    for (const char *const *line = self_test_cases; *line; line++) {
        const bool ok = verify_line(c->context, c->device, *line, NULL, 1);
        if (!ok) report_failure(c, *line, verify_error());
        ++*(ok ? &passed : &failed);
    }
    if (c->json) {
        json_string("device", c->device_name);
        json_number("passed", passed);
        json_number("failed", failed);
        json_end();
    } else {
        printf("%s: %d passed, %d failed\n", c->device_name, passed, failed);
    }
    return failed != 0;
}
