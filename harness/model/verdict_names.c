#include "model/verdict_names.h"

#include <string.h>

const char *verdict_name(leakloop_verdict verdict) {
    static const char *const names[VERDICTS] = {"clean", "leak", "error", "inconclusive"};
    return names[verdict];
}

int leakloop_verdict_rank(leakloop_verdict verdict) {
    static const int ranks[VERDICTS] = {
        [LEAKLOOP_INCONCLUSIVE] = 1, [LEAKLOOP_LEAK] = 2, [LEAKLOOP_ERROR] = 3};
    return ranks[verdict];
}

leakloop_verdict worse_verdict(leakloop_verdict a, leakloop_verdict b) {
    return leakloop_verdict_rank(a) > leakloop_verdict_rank(b) ? a : b;
}

bool meter_has_peak(const char *name) {
    return strcmp(name, "mmap") != 0 && strcmp(name, "touched") != 0 &&
           strcmp(name, "unaccounted") != 0;
}
