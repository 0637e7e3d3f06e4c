#include "command.h"

#include <stdio.h>

static void show_unusable(const command *c, const char *name, const char *reason) {
    if (!c->json) {
        printf("%-8s unusable: %s\n", name, reason);
        return;
    }
    json_string("device", name);
    json_bool("usable", false);
    json_string("reason", reason);
    json_end();
}

static void show_device(const command *c, const char *name, tw_device device) {
    tw_device_info info;
    if (tw_device_describe(c->context, device, &info) != TW_OK) {
        show_unusable(c, name, tw_last_error());
    } else if (c->json) {
        json_string("device", name);
        json_bool("usable", true);
        json_string("name", info.name);
        json_string("target", info.target);
        json_number("processors", info.processors);
        json_number("memory_bytes", (double)info.memory_bytes);
        json_string("compiler", info.compiler);
        json_end();
    } else {
        printf("%-8s %s, %s, %d %s, %.1f GiB\n", name, info.name, info.target, info.processors,
               device.type == TW_CPU ? "threads" : "multiprocessors", (double)info.memory_bytes / (1 << 30));
        if (info.compiler[0]) printf("%-8s compiler %s\n", "", info.compiler);
    }
}

int command_info(const command *c) {
    int count = 0;
    if (!c->json) printf("Tilewright %s\n", tw_version());
    show_device(c, "cpu", (tw_device){TW_CPU, 0});
    if (tw_device_count(c->context, TW_CUDA, &count) != TW_OK) show_unusable(c, "cuda", tw_last_error());
    for (int index = 0; index < count; index++) {
        char name[32];
        snprintf(name, sizeof name, "cuda:%d", index);
        show_device(c, name, (tw_device){TW_CUDA, index});
    }
    return 0;
}
