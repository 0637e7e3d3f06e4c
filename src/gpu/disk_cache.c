/* One file per kernel: a header with the whole key and a checksum, then the machine code. Files appear by
 * rename, so readers need no lock. */
#include "gpu/disk_cache.h"

#include "core/integer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct header {
    char key[TW_CACHE_KEY_BYTES];
    uint64_t bytes, checksum;
} header;

static bool name_folder(tw_text *path) {
    const char *own = secure_getenv("TILEWRIGHT_CACHE_DIR"), *xdg = secure_getenv("XDG_CACHE_HOME"),
               *home = secure_getenv("HOME");
    if (own && *own)
        tw_text_add(path, "%s", own);
    else if (xdg && *xdg == '/')
        tw_text_add(path, "%s/tilewright", xdg); /* XDG: a relative path is ignored */
    else if (home && *home)
        tw_text_add(path, "%s/.cache/tilewright", home);
    return path->length > 0 && path->length < path->capacity;
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

static bool name_entry(const char *key, bool create, char path[PATH_MAX]) {
    tw_text text = tw_text_over(path, PATH_MAX);
    if (!name_folder(&text)) return false;
    if (create) make_folders(path);
    tw_text_add(&text, "/%016" PRIx64 ".kernel", tw_hash(TW_HASH_SEED, key, strlen(key)));
    return text.length < text.capacity;
}

/* An entry is code that will run, so nobody but this user or root may have written it. */
static bool trusted(const struct stat *entry) {
    return S_ISREG(entry->st_mode) && (entry->st_uid == geteuid() || entry->st_uid == 0) &&
           !(entry->st_mode & (S_IWGRP | S_IWOTH));
}

static bool read_entry(int file, const char *key, tw_image *image) {
    struct stat entry;
    header head;
    if (fstat(file, &entry) != 0 || !trusted(&entry) || read(file, &head, sizeof head) != sizeof head ||
        strncmp(head.key, key, sizeof head.key) != 0 || head.bytes != (uint64_t)entry.st_size - sizeof head)
        return false;
    *image = (tw_image){malloc(head.bytes), head.bytes};
    if (image->data && read(file, image->data, image->bytes) == (ssize_t)image->bytes &&
        tw_hash(TW_HASH_SEED, image->data, image->bytes) == head.checksum)
        return true;
    free(image->data);
    return false;
}

bool tw_disk_cache_read(const char *key, tw_image *image) {
    char path[PATH_MAX];
    const int file = name_entry(key, false, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0) return false;
    const bool found = read_entry(file, key, image);
    close(file);
    return found;
}

void tw_disk_cache_write(const char *key, tw_image image) {
    char path[PATH_MAX], temporary[PATH_MAX + 8];
    if (!name_entry(key, true, path)) return;
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    const int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0) return;
    header head = {.bytes = image.bytes, .checksum = tw_hash(TW_HASH_SEED, image.data, image.bytes)};
    snprintf(head.key, sizeof head.key, "%s", key);
    const bool written = write(file, &head, sizeof head) == sizeof head &&
                         write(file, image.data, image.bytes) == (ssize_t)image.bytes;
    if (close(file) != 0 || !written || rename(temporary, path) != 0) unlink(temporary);
}
