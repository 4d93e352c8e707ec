#include "cli/results/digest.h"

#include <stdio.h>

static const uint64_t FNV_START = 0xcbf29ce484222325U, FNV_PRIME = 0x100000001b3U;

static uint64_t with_string(uint64_t hash, const char *string) {
    do {
        hash = (hash ^ (unsigned char)*string) * FNV_PRIME;
    } while (*string++);
    return hash;
}

static uint64_t with_number(uint64_t hash, double number) {
    char spelled[32];
    snprintf(spelled, sizeof spelled, "%.17g", number);
    return with_string(hash, spelled);
}

static uint64_t with_finding(uint64_t hash, const leak_finding *finding) {
    hash = with_number(with_string(hash, finding->meter.name), finding->rate.size);
    for (size_t i = 0; i < finding->site_count; i++) {
        const leak_site *site = &finding->sites[i];
        hash = with_number(hash, site->rate.size);
        for (size_t j = 0; j < site->depth; j++) {
            hash = with_string(with_string(hash, site->frames[j].function), site->frames[j].file);
        }
    }
    return hash;
}

uint64_t digest_of_loop(const loop_result *loop) {
    const char *const strings[] = {loop->run, loop->id.name, loop->id.labels, loop->reason};
    const double numbers[] = {loop->verdict, loop->expects_leak, loop->iterations, loop->started_us,
                              loop->seconds};
    uint64_t hash = FNV_START;
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) {
        hash = with_string(hash, strings[i]);
    }
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        hash = with_number(hash, numbers[i]);
    }
    for (size_t i = 0; i < loop->finding_count; i++) {
        hash = with_finding(hash, &loop->findings[i]);
    }
    return hash;
}

uint64_t digest_of_set(const result_set *set) {
    uint64_t sum = 0;
    for (size_t i = 0; i < set->loop_count; i++) {
        sum += set->loops[i].digest;
    }
    for (size_t i = 0; i < set->command_count; i++) {
        const command_outcome *each = &set->commands[i];
        sum += with_number(with_number(with_string(FNV_START, each->run), each->verdict),
                           each->exit_status);
    }
    for (size_t i = 0; i < set->unchecked_count; i++) {
        sum +=
            with_string(with_string(FNV_START, set->unchecked[i].run), set->unchecked[i].id.name);
    }
    for (size_t i = 0; i < set->fault_count; i++) {
        sum += with_string(FNV_START, set->faults[i].cause);
    }
    return sum;
}
