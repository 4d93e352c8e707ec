#include "explain/finding.h"

#include <string.h>

/* Outside these shares of the total's growth, the blamed stacks are not the whole story. */
static const double MIN_EXPLAINED = 0.97, MAX_EXPLAINED_AT_CAP = 1.25;

/* Where there was no time to see a trend, a stack is blamed for this share of the growth. */
static const double MIN_SHARE = 0.02;

/* Tests of a stack. The first three are tried in turn, from the strictest to the most lenient. */
typedef enum standard { PROVEN, RISING, HOLDING, PROVEN_OR_STEADY } standard;

void finding_add_site(finding *finding, blamed_site site) {
    size_t place = finding->site_count;
    finding->site_count += finding->site_count < MAX_SITES;
    for (; place > 0 && finding->sites[place - 1].growth[FIELD_SIZE] < site.growth[FIELD_SIZE];
         place--) {
        if (place < MAX_SITES) {
            finding->sites[place] = finding->sites[place - 1];
        }
    }
    if (place < MAX_SITES) {
        finding->sites[place] = site;
    }
}

static bool is_steady(const part *part, const books *books) {
    return part && shape_of(&part->live, FIELD_COUNT, BASE_HORIZON * books->plan.stretch).steady;
}

static bool is_to_blame(const followed_stack *followed, const books *books, standard standard,
                        const double total[FIELDS], double growth[FIELDS]) {
    if (standard != HOLDING) {
        const part *part = followed->part;
        bool needs_proof =
            standard == PROVEN || (standard == PROVEN_OR_STEADY && !is_steady(part, books));
        return part && rule_blames(part, &books->plan, needs_proof, growth);
    }
    amount held = amount_plus(tally_read(&followed->stack->counted),
                              tally_read(&followed->stack->suppressed));
    double iterations = (double)(books->iterations - followed->held_since + 1);
    growth[FIELD_SIZE] = (double)held.size / iterations;
    growth[FIELD_COUNT] = (double)held.count / iterations;
    /* A stack whose floor has not risen holds a sawtooth or something that is merely live. */
    const series *series = followed->part ? &followed->part->live : NULL;
    bool lasts = !series || series->length < SHAPE_WINDOWS || floor_growth(series, FIELD_SIZE) > 0;
    return followed->held_since && !followed->stack->twin_of && held.count > 0 && lasts &&
           growth[FIELD_SIZE] >= MIN_SHARE * total[FIELD_SIZE];
}

/* A twin speaks only where its plain stack, which holds the same blocks, does not. */
static bool is_spoken_for(const stack *twin, const account *account, const books *books,
                          standard standard, const double total[FIELDS]) {
    const followed_stack *plain = twin->twin_of ? account->stacks : NULL;
    while (plain && plain->stack != twin->twin_of) {
        plain = plain->next;
    }
    double growth[FIELDS];
    return plain && is_to_blame(plain, books, standard, total, growth);
}

/* Refilling a ring from before the loop looks just like a leak until the ring has turned over. */
static void acquit_refillers(finding *finding, double sum[FIELDS]) {
    const series *parts[MAX_REFILLERS];
    size_t count = finding->site_count < MAX_REFILLERS ? finding->site_count : MAX_REFILLERS;
    for (size_t i = 0; i < count; i++) {
        parts[i] = &finding->sites[i].part->live;
    }
    unsigned refillers = rule_refillers(&finding->account->evidence, parts, count);
    size_t kept = 0;
    for (size_t i = 0; i < finding->site_count; i++) {
        if (i < count && refillers >> i & 1) {
            sum[FIELD_SIZE] -= finding->sites[i].growth[FIELD_SIZE];
            sum[FIELD_COUNT] -= finding->sites[i].growth[FIELD_COUNT];
        } else {
            finding->sites[kept++] = finding->sites[i];
        }
    }
    finding->site_count = kept;
}

/* `sum` takes in all that it blames, including sites beyond the last that is kept. */
static void blame(finding *finding, const books *books, standard standard,
                  const double total[FIELDS], double sum[FIELDS]) {
    finding->site_count = 0;
    sum[FIELD_SIZE] = sum[FIELD_COUNT] = 0;

    for (const followed_stack *each = finding->account->stacks; each; each = each->next) {
        blamed_site site = {.stack = each->stack, .part = each->part};
        if (is_to_blame(each, books, standard, total, site.growth) &&
            !is_spoken_for(each->stack, finding->account, books, standard, total)) {
            finding_add_site(finding, site);
            sum[FIELD_SIZE] += site.growth[FIELD_SIZE];
            sum[FIELD_COUNT] += site.growth[FIELD_COUNT];
        }
    }
    if (standard != HOLDING) {
        acquit_refillers(finding, sum);
    }
}

/* A rare leak has taken too few steps to be proven when a faster one ends the loop. It is blamed if
 * the total has the growth to show for it. */
static void blame_rare_stacks(finding *finding, const books *books, const double total[FIELDS],
                              double sum[FIELDS]) {
    double with_rare[FIELDS];
    blame(finding, books, PROVEN_OR_STEADY, total, with_rare);
    bool fits = total[FIELD_SIZE] >= (sum[FIELD_SIZE] + with_rare[FIELD_SIZE]) / 2 ||
                total[FIELD_COUNT] >= (sum[FIELD_COUNT] + with_rare[FIELD_COUNT]) / 2;
    if (fits && with_rare[FIELD_SIZE] >= sum[FIELD_SIZE]) {
        memcpy(sum, with_rare, sizeof with_rare);
    } else {
        blame(finding, books, PROVEN, total, sum);
    }
}

/* Whether the total's growth is a better figure than the sum of the stacks that explain it. */
static bool total_beats_sum(const account *account, bool total_is_exact, double total, double sum) {
    /* Releases from before the loop make the total the less exact. */
    if (!total_is_exact || floor_growth(&account->evidence.released, FIELD_SIZE) != 0) {
        return false;
    }
    /* At the cap a stack may hold mostly an iteration's passing needs. */
    if (account->capped) {
        return sum > MAX_EXPLAINED_AT_CAP * total;
    }
    /* Stacks that take turns overstate their sum, and a straight total has nothing else in it. */
    const series *net = &account->evidence.net;
    return sum > total || floor_growth(net, FIELD_SIZE) == late_floor_growth(net, FIELD_SIZE);
}

void finding_measure(finding *finding, const account *account, const books *books) {
    double total[FIELDS], sum[FIELDS];
    bool exact[FIELDS] = {true, true};
    finding->account = account;
    for (field f = 0; f < FIELDS; f++) {
        total[f] = account->capped
                       ? climb_rate(&account->climbs[f])
                       : rule_total_growth(&account->evidence, &books->plan, f, &exact[f]);
    }
    /* A total includes whatever else is still filling, so blamed stacks give the better figure. */
    bool explained = false;
    for (standard standard = PROVEN; standard <= HOLDING && !explained; standard++) {
        if (standard == HOLDING && finding->site_count > 0 && !account->capped) {
            break;
        }
        blame(finding, books, standard, total, sum);
        explained = finding->site_count > 0 &&
                    (!exact[FIELD_SIZE] || sum[FIELD_SIZE] >= MIN_EXPLAINED * total[FIELD_SIZE]);
        if (explained && standard == PROVEN) {
            blame_rare_stacks(finding, books, total, sum);
        }
    }
    bool uses_sum = explained && !total_beats_sum(account, exact[FIELD_SIZE], total[FIELD_SIZE],
                                                  sum[FIELD_SIZE]);
    for (field f = 0; f < FIELDS; f++) {
        finding->growth[f] = uses_sum ? sum[f] : total[f];
    }
}

typedef struct target_list {
    finding *finding;
    arena *arena;
} target_list;

static void add_target(void *context, const char *name) {
    const target_list *list = context;
    target *targets = list->finding->targets;
    size_t *count = &list->finding->target_count, place = 0;
    while (place < *count && strcmp(targets[place].name, name) != 0) {
        place++;
    }
    if (place == *count) {
        const char *kept = place < MAX_TARGETS ? arena_copy(list->arena, name, strlen(name)) : NULL;
        if (!kept) {
            return;
        }
        targets[(*count)++] = (target){kept, 0};
    }
    for (targets[place].count++; place > 0 && targets[place].count > targets[place - 1].count;
         place--) {
        target overtaken = targets[place - 1];
        targets[place - 1] = targets[place];
        targets[place] = overtaken;
    }
}

void finding_list_targets(finding *finding, books *books) {
    if (finding->account->meter->targets) {
        finding->account->meter->targets(add_target, &(target_list){finding, &books->arena});
    }
}

static bool same_string(const char *a, const char *b) {
    return a == b || (a && b && !strcmp(a, b));
}

static bool read_the_same(trace a, trace b) {
    for (size_t i = 0; a.depth == b.depth && i < a.depth; i++) {
        const frame *x = &a.frames[i], *y = &b.frames[i];
        bool same_place = x->line ? x->line == y->line && same_string(x->file, y->file)
                                  : x->offset == y->offset && x->module == y->module;
        if (!same_place || !same_string(x->function, y->function)) {
            return false;
        }
    }
    return a.depth == b.depth;
}

void finding_name_sites(finding *finding, books *books) {
    blamed_site distinct[MAX_SITES];
    size_t count = 0;
    for (size_t i = 0; i < finding->site_count; i++) {
        blamed_site site = finding->sites[i];
        site.trace = symbols_of(site.stack, &books->arena);
        size_t place = 0;
        while (place < count && !read_the_same(distinct[place].trace, site.trace)) {
            place++;
        }
        if (place == count) {
            distinct[count++] = site;
        } else {
            distinct[place].growth[FIELD_SIZE] += site.growth[FIELD_SIZE];
            distinct[place].growth[FIELD_COUNT] += site.growth[FIELD_COUNT];
            distinct[place].holder = distinct[place].holder ? distinct[place].holder : site.holder;
        }
    }
    finding->site_count = 0;
    for (size_t i = 0; i < count; i++) {
        finding_add_site(finding, distinct[i]);
    }
}
