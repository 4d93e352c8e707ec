#include "drivers/suites/randomness.h"

#include <stdlib.h>
#include <string.h>

/* libc gives its table away only in exchange for another, and then notes its position in it. */
static char *take_table(void) {
    static int32_t smallest_table[2];
    return setstate((char *)smallest_table);
}

/* The first word tells which of the five sizes of initstate() it has. */
static size_t size_of_table(const char *table) {
    static const size_t sizes[] = {8, 32, 64, 128, 256};
    uint32_t first;
    memcpy(&first, table, sizeof first);
    return sizes[first % (sizeof sizes / sizeof *sizes)];
}

/* No call returns the factor and the addend, but a step from 0 and one from 1 show them. */
static uint64_t step_from(unsigned short start) {
    unsigned short x[3] = {start};
    nrand48(x);
    return x[0] | (uint64_t)x[1] << 16 | (uint64_t)x[2] << 32;
}

void randomness_save(randomness *saved) {
    *saved = (randomness){.table_at = take_table()};
    memcpy(saved->table, saved->table_at, size_of_table(saved->table_at));
    setstate(saved->table_at);

    uint64_t addend = step_from(0), factor = step_from(1) - addend;
    const unsigned short *x = seed48((unsigned short[3]){0});
    unsigned short congruence[] = {x[0], x[1], x[2], factor, factor >> 16, factor >> 32, addend};
    memcpy(saved->congruence, congruence, sizeof congruence);
    lcong48(congruence);
}

void randomness_restore(const randomness *saved) {
    char *table = take_table();
    /* One that the program has swapped for another may be gone. */
    if (table == saved->table_at && size_of_table(table) == size_of_table((char *)saved->table)) {
        memcpy(table, saved->table, size_of_table(table));
    }
    setstate(table);
    lcong48((unsigned short *)saved->congruence);
}

bool randomness_differs(const randomness *a, const randomness *b) {
    return memcmp(a->table, b->table, sizeof a->table) != 0 ||
           memcmp(a->congruence, b->congruence, sizeof a->congruence) != 0;
}
