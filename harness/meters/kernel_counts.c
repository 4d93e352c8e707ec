#include "meters/kernel_counts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

int64_t page_faults(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

static int64_t bytes_after(const char *line, const char *key) {
    return line ? 1024 * strtoll(line + strlen(key), NULL, 10) : 0;
}

bool read_kilobytes(const char *path, const char *first_key, const char *second_key,
                    int64_t *bytes) {
    static char lines[16384]; /* A user may be in a thousand groups, which are listed first. */
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    ssize_t length = read(file, lines, sizeof lines - 1);
    close(file);
    lines[length > 0 ? length : 0] = '\0';
    const char *first = strstr(lines, first_key);
    *bytes = bytes_after(first, first_key) + bytes_after(strstr(lines, second_key), second_key);
    return first != NULL;
}
