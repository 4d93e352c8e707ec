#ifndef LEAKLOOP_BASE_HASH_H
#define LEAKLOOP_BASE_HASH_H

#include <stdint.h>

/* Adds a word to a hash that starts as 0. All its bits are well mixed. */
static inline uint64_t hash_add(uint64_t hash, uint64_t word) {
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0xa0761d6478bd642fU) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_add_string(uint64_t hash, const char *string) {
    for (; *string; string++) {
        hash = hash_add(hash, (unsigned char)*string);
    }
    return hash;
}

#endif
