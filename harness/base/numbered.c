#include "base/numbered.h"

#include <dirent.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int64_t list_numbered(int folder, number_visitor *visit, void *context) {
    int64_t count = 0;
    alignas(struct dirent64) char entries[4096];
    long length = lseek(folder, 0, SEEK_SET);
    while (length >= 0 && (length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            count += *name != '.';
            if (*name != '.' && visit) {
                visit((int)strtol(name, NULL, 10), context);
            }
        }
    }
    return length < 0 ? -1 : count;
}
