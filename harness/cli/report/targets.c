#include "cli/report/targets.h"

#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "verdict/attribution.h"

/* Fewer of a kind may be a rare path that the earlier run never took. */
enum { MIN_LEFT_BEHIND = 8 };

/* Temporary files get another name in every run, so a file's kind is its extension, and a device's
 * is its name without the number. */
static const char *kind_of(const char *target, arena *arena) {
    enum { LONGEST_EXTENSION = 5 }; /* mkstemp() makes up six characters */
    bool is_device = has_prefix(target, "/dev/") && !has_prefix(target, "/dev/shm/");
    if (*target != '/' || is_device) {
        return store_format(arena, "%.*s", (int)strcspn(target, "0123456789"), target);
    }
    const char *dot = strrchr(base_name(target), '.');
    size_t letters = dot ? strspn(dot + 1, "abcdefghijklmnopqrstuvwxyz") : 0;
    bool has_extension =
        letters > 0 && letters <= LONGEST_EXTENSION && strchr(" ", dot[1 + letters]);
    return store_format(arena, "/%.*s", (int)letters, has_extension ? dot + 1 : "");
}

const char *target_of_new_kind(const leak_finding *now, double iterations,
                               const leak_finding *before, arena *arena) {
    const char *example = NULL;
    double known = 0, unknown = 0;
    for (size_t i = 0; i < now->target_count; i++) {
        const char *kind = kind_of(now->targets[i].name, arena);
        bool is_known = before->target_count == 0 || before->target_count >= MAX_TARGETS;
        for (size_t k = 0; !is_known && k < before->target_count; k++) {
            is_known = !strcmp(kind, kind_of(before->targets[k].name, arena));
        }
        *(is_known ? &known : &unknown) += now->targets[i].count;
        example = example || is_known ? example : now->targets[i].name;
    }
    /* A pool that was opened once is left behind too, and is no part of the rate. */
    bool is_growth = now->rate.size * iterations - known > unknown / 2;
    return unknown >= MIN_LEFT_BEHIND && is_growth ? example : NULL;
}
