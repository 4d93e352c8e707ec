#include "model/verdict_names.h"

#include <string.h>

const char *verdict_name(leakloop_verdict verdict) {
    static const char *const names[VERDICTS] = {"clean", "leak", "error", "inconclusive"};
    return names[verdict];
}

const char *finding_manner(const char *reason) {
    static const char *const manners[][2] = {
        {"cap", ", and reached the growth cap"},
        {"capacity", ", and is about to reach its capacity"},
        {"stair", " on average, in ever larger steps"},
        {"recurring", " on average, in leaps such as once an epoch"},
        {"lost", " that the program can no longer reach"},
        {"graph", ", in an autograd graph that keeps growing"},
        {"spent_graph", ", in an autograd graph that backward is done with"},
    };
    for (size_t i = 0; i < sizeof manners / sizeof *manners; i++) {
        if (!strcmp(reason, manners[i][0])) {
            return manners[i][1];
        }
    }
    return "";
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
