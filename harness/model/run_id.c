#include "model/run_id.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

uint64_t unique_number(void) {
    uint64_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) == sizeof number) {
        return number;
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    number = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    return (number ^ (uint64_t)getpid() << 40) * 0x9e3779b97f4a7c15U;
}

run_id run_id_create(void) {
    run_id id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64, unique_number());
    return id;
}

bool is_file_name_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_';
}

bool run_id_is_valid(const char *id) {
    size_t length = 0;
    while (is_file_name_character(id[length])) {
        length++;
    }
    return length > 0 && length <= LONGEST_RUN_ID && !id[length];
}
