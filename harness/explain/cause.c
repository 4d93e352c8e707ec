#include "explain/cause.h"

#include "explain/holders/library_caches.h"
#include "explain/source.h"

#include <string.h>

/* Each costs a stack's names and a look at the source. Sites past this many of their own kind are
 * put down to no cause. */
enum { MOST_PLACES = 1024 };

typedef struct placed {
    struct placed *next;
    const holder *holder;
    cause *cause;
} placed;

typedef struct grouping {
    finding *findings;
    arena *arena;
    cause *causes;
    placed *placed; /* holders that have been given a cause */
    size_t places_found;
} grouping;

static cause *add_cause(grouping *grouping, const holder *holder, fix_location location) {
    cause *added = arena_take(grouping->arena, sizeof *added), **end = &grouping->causes;
    while (*end) {
        end = &(*end)->next;
    }
    if (added) {
        *added = (cause){.holder = holder, .location = location};
    }
    return *end = added;
}

static void add_growth(grouping *grouping, cause *cause, const finding *finding,
                       const double growth[FIELDS]) {
    portion **place = &cause->portions;
    while (*place && (*place)->finding != finding) {
        place = &(*place)->next;
    }
    if (*place || (*place = arena_take(grouping->arena, sizeof **place))) {
        (*place)->finding = finding;
        (*place)->growth[FIELD_SIZE] += growth[FIELD_SIZE];
        (*place)->growth[FIELD_COUNT] += growth[FIELD_COUNT];
    }
}

/* What a constructor has put into its object was dropped elsewhere. A function that is given such
 * an object, and drops things of the same type, is the one that is known to. */
static bool drops_parts_made_by(const fix_location *dropper, const fix_location *maker) {
    const frame *dropped = fix_location_callee(dropper), *made = fix_location_callee(maker);
    return dropped && made && made->makes && same_string(dropped->makes, made->makes) &&
           maker->at.makes && same_string(maker->at.makes, dropper->at.takes) &&
           !same_string(maker->at.makes, made->makes) &&
           !frames_are_one_function(&dropper->at, &maker->at);
}

/* The first is a function that makes two tables and frees neither. */
static bool drop_alike(const cause *cause, const fix_location *location) {
    const frame *callee = fix_location_callee(location),
                *known = fix_location_callee(&cause->location);
    return (callee && known && frames_are_one_function(callee, known) &&
            frames_are_one_function(&location->at, &cause->location.at) &&
            source_calls_alike(&location->at, &cause->location.at)) ||
           drops_parts_made_by(location, &cause->location) ||
           drops_parts_made_by(&cause->location, location);
}

static bool speaks_better_for(const cause *cause, const holder *holder,
                              const fix_location *location) {
    return holder && holder->kind == HOLDER_LOST &&
           (frames_are_one_function(&location->at, &cause->location.at)
                ? location->at.line < cause->location.at.line
                : drops_parts_made_by(location, &cause->location));
}

static bool rings_meet(const holder *a, const holder *b) {
    for (size_t i = 0;
         a->kind == HOLDER_CYCLE && b->kind == HOLDER_CYCLE && i < MOST_ALLOCATION_STACKS; i++) {
        for (size_t k = 0; a->allocation_stacks[i] && k < MOST_ALLOCATION_STACKS; k++) {
            if (a->allocation_stacks[i] == b->allocation_stacks[k]) {
                return true;
            }
        }
    }
    return false;
}

static bool is_same_bug(const cause *cause, const holder *holder, const fix_location *location) {
    bool is_same_line = frames_are_one_place(&cause->location.at, &location->at);
    if (!holder || !cause->holder || holder->is_weak) {
        return is_same_line;
    }
    if (holder->kind == HOLDER_HELD || cause->holder->kind == HOLDER_HELD) {
        return holder->kind == cause->holder->kind && is_same_line &&
               (same_string(holder->key, cause->holder->key) ||
                fix_locations_have_one_caller(location, &cause->location));
    }
    if (rings_meet(holder, cause->holder)) {
        return true;
    }
    /* Without debug information there is no telling a wrapper from its callers. */
    if (!location->at.file) {
        return is_same_line && holder->allocation_stacks[0] == cause->holder->allocation_stacks[0];
    }
    return is_same_line || (holder->kind == HOLDER_LOST && cause->holder->kind == HOLDER_LOST &&
                            drop_alike(cause, location));
}

static bool is_same_holder(const holder *a, const holder *b) {
    return a->kind == b->kind &&
           (a->kind == HOLDER_HELD
                ? a->identity == b->identity || (a->tape && a->tape == b->tape)
                : a->allocation_stacks[0] && !memcmp(a->allocation_stacks, b->allocation_stacks,
                                                     sizeof a->allocation_stacks));
}

/* NULL when out of memory. */
static holder *with_more_text(const holder *given, const char *lead, const char *more,
                              arena *arena) {
    holder *amended = arena_take(arena, sizeof *amended);
    text words = {0};
    text_format(&words, "%s; %s%s", given->text, lead, more);
    const char *kept = amended ? arena_copy(arena, text_string(&words), words.length) : NULL;
    text_release(&words);
    if (kept) {
        *amended = *given;
        amended->text = kept;
    }
    return kept ? amended : NULL;
}

/* The line that has made an object is not to blame for its count. An extension is: the one that has
 * made it, or else the one that it was handed to. */
static const holder *blame_extension(const grouping *grouping, const blamed_site *site,
                                     fix_location *location) {
    const finding *heap = finding_for(grouping->findings, &heap_meter);
    const blamed_site *of_object = site;
    for (size_t i = 0; heap && i < heap->site_count; i++) {
        of_object = heap->sites[i].stack == site->holder->allocation_stacks[0] ? &heap->sites[i]
                                                                               : of_object;
    }
    arena *arena = grouping->arena;
    const frame *maker = fix_location_extension(location);
    const holder *amended = NULL;
    if (maker) {
        const char *name = strstr(maker->module, "-packages/");
        name = name ? strchr(name, '/') + 1 : base_name(maker->module);
        amended = with_more_text(site->holder, "it was made by the extension ", name, arena);
    } else if (of_object->handover) {
        *location = fix_location_of_stack(of_object->handover, arena);
        amended = with_more_text(site->holder, "it was handed to ", of_object->receiver, arena);
    }
    return amended ? amended : site->holder;
}

static cause *cause_for(grouping *grouping, const blamed_site *site) {
    const holder *holder = site->holder;
    for (const placed *each = grouping->placed; holder && each; each = each->next) {
        if (is_same_holder(each->holder, holder)) {
            return each->cause;
        }
    }
    if (grouping->places_found++ >= MOST_PLACES) {
        return NULL;
    }
    fix_location location = fix_location_of_holder(holder, site->stack, grouping->arena);
    if (holder && holder->is_object) {
        holder = blame_extension(grouping, site, &location);
    }
    cause *found = grouping->causes;
    while (found && !is_same_bug(found, holder, &location)) {
        found = found->next;
    }
    if (found && speaks_better_for(found, holder, &location)) {
        found->holder = holder;
        found->location = location;
    }
    found = found ? found : add_cause(grouping, holder, location);
    placed *added = holder ? arena_take(grouping->arena, sizeof *added) : NULL;
    if (added) {
        *added = (placed){grouping->placed, holder, found};
        grouping->placed = added;
    }
    return found;
}

static frame origin_of(grouping *grouping, blamed_site *site) {
    if (!site->origin.module) {
        site->origin = origin_of_stack(site->stack, site->trace.depth > 0, grouping->arena);
    }
    return site->origin;
}

static size_t shared_python_frames(const stack *a, const stack *b) {
    size_t shared = 0;
    while (shared < a->python_depth && shared < b->python_depth &&
           frames_are_one_place(a->python_frames[a->python_depth - 1 - shared],
                                b->python_frames[b->python_depth - 1 - shared])) {
        shared++;
    }
    return shared;
}

/* The site with a cause that is nearest to this one, among those from that line. */
static const blamed_site *sibling_at(grouping *grouping, const blamed_site *site, frame origin) {
    const blamed_site *nearest = NULL;
    size_t most_shared = 0;
    for (finding *finding = grouping->findings; finding; finding = finding->next) {
        for (size_t i = 0; i < finding->site_count; i++) {
            blamed_site *each = &finding->sites[i];
            frame other = each->cause ? origin_of(grouping, each) : (frame){0};
            size_t shared = frames_are_one_place(&origin, &other)
                                ? 1 + shared_python_frames(site->stack, each->stack)
                                : 0;
            nearest = shared > most_shared ? each : nearest;
            most_shared = shared > most_shared ? shared : most_shared;
        }
    }
    return nearest;
}

static const blamed_site *sibling_of(grouping *grouping, blamed_site *site) {
    const blamed_site *found = sibling_at(grouping, site, origin_of(grouping, site));
    if (found || !site->holder || !site->holder->allocation_stacks[0] || site->trace.depth == 0) {
        return found;
    }
    return sibling_at(grouping, site,
                      fix_location_of_holder(site->holder, site->stack, grouping->arena).at);
}

static cause *cause_of_threads(const grouping *grouping) {
    for (cause *each = grouping->causes; each; each = each->next) {
        for (const portion *part = each->portions; part; part = part->next) {
            if (part->finding->meter == &threads_meter) {
                return each;
            }
        }
    }
    return NULL;
}

/* In the order in which sites are placed, so that weak evidence does not outrank strong. */
typedef enum certainty { SURE, UNSURE, FOREIGN, CERTAINTIES } certainty;

static certainty certainty_of(const finding *finding, const blamed_site *site) {
    /* A minor site is not named, but its Python frames are known. */
    bool is_users = site->trace.depth == 0 && site->stack->python_depth == 0;
    for (size_t i = 0; !is_users && i < site->stack->python_depth; i++) {
        is_users = frame_is_users(site->stack->python_frames[i]);
    }
    for (size_t i = 0; !is_users && i < site->trace.depth; i++) {
        is_users = frame_may_be_users(&site->trace.frames[i]);
    }
    /* Only Python knows who has the objects behind a mapping or a device's buffer. */
    bool is_behind_object = site->stack->python_depth > 0 && finding->meter != &heap_meter &&
                            !finding->meter->is_pool && !finding->meter->is_of_reserves;
    return !is_users                                                     ? FOREIGN
           : site->holder && !site->holder->is_weak && !is_behind_object ? SURE
                                                                         : UNSURE;
}

/* What a leaked thread allocates by itself has none of the user's frames. */
static void place_site(grouping *grouping, const finding *finding, blamed_site *site,
                       certainty certainty) {
    bool is_sure =
        certainty == SURE || (certainty == FOREIGN && site->holder && !site->holder->is_weak);
    const blamed_site *sibling = is_sure ? NULL : sibling_of(grouping, site);
    site->cause = certainty == FOREIGN ? cause_of_threads(grouping) : NULL;
    site->cause = site->cause ? site->cause : sibling ? sibling->cause : cause_for(grouping, site);
    if (sibling && site->holder && sibling->holder) {
        site->holder = sibling->holder;
    }
    if (site->cause) {
        site->cause->origin =
            site->cause->site_count++ ? site->cause->origin : origin_of(grouping, site);
        site->cause->iterations_left =
            site->iterations_left ? site->iterations_left : site->cause->iterations_left;
        const known_holder *row = site->trace.depth > 0 ? library_cache_of(site->stack) : NULL;
        site->cause->fills_cache |= row && row->kind != KNOWN_NATIVE_VARIABLE;
        site->cause->descriptors +=
            site->holder && site->holder->has_descriptors ? site->growth[FIELD_COUNT] : 0;
        add_growth(grouping, site->cause, finding, site->growth);
    }
}

/* Nothing says where a gauge's growth comes from, so it goes with the only cause that there is. A
 * descriptor takes evidence, since one forgotten close() is a bug of its own. */
static void place_finding(grouping *grouping, const finding *finding) {
    double left[FIELDS] = {finding->growth[FIELD_SIZE], finding->growth[FIELD_COUNT]};
    cause *only = grouping->causes;
    bool stands_alone = finding->meter == &fds_meter || finding->meter->is_of_reserves ||
                        finding->meter->is_last_resort;
    only = !stands_alone && only && !only->next && only->site_count > 0 ? only : NULL;
    for (cause *each = grouping->causes; finding->meter == &fds_meter && each; each = each->next) {
        if (each->descriptors * (1 + RATE_NOISE) >= left[FIELD_SIZE]) {
            only = each;
            break;
        }
        if (each->descriptors > 0) {
            add_growth(grouping, each, finding, (double[FIELDS]){each->descriptors});
            left[FIELD_SIZE] -= each->descriptors;
        }
    }
    only = only ? only : add_cause(grouping, NULL, (fix_location){0});
    if (only) {
        add_growth(grouping, only, finding, left);
    }
}

static void own_up_to_missing_store(cause *cause, arena *arena) {
    holder *amended = cause->location.only_allocates
                          ? with_more_text(cause->holder, "this line allocates it, ",
                                           "and none was found that stores it", arena)
                          : NULL;
    if (amended) {
        amended->only_allocates = true;
        cause->holder = amended;
    }
}

static double size_in_bytes(const portion *portion) {
    return portion->finding->meter->unit == LEAKLOOP_BYTES ? portion->growth[FIELD_SIZE] : 0;
}

double portion_share(const portion *portion) {
    double whole = portion->finding->growth[FIELD_SIZE], part = portion->growth[FIELD_SIZE];
    return part < whole ? part / whole : 1;
}

/* A meter's total is known better than the sum of its sites, so the causes share that out. */
static void fit_to_total(cause *causes, const finding *finding) {
    static const double MOST_MISSING = 0.25; /* More than this is from sites that are not known. */
    for (field f = 0; f < FIELDS; f++) {
        double sum = 0, whole = finding->growth[f];
        for (int is_fitting = 0; is_fitting <= 1; is_fitting++) {
            for (cause *each = causes; each; each = each->next) {
                for (portion *part = each->portions; part; part = part->next) {
                    if (part->finding == finding && !is_fitting) {
                        sum += part->growth[f];
                    } else if (part->finding == finding && sum > 0 && whole > 0 &&
                               sum >= (1 - MOST_MISSING) * whole) {
                        part->growth[f] *= whole / sum;
                    }
                }
            }
        }
    }
}

static void lead_with_largest(cause *cause) {
    portion **largest = &cause->portions;
    for (portion **each = largest; *each; each = &(*each)->next) {
        largest = size_in_bytes(*each) > size_in_bytes(*largest) ? each : largest;
    }
    portion *moved = *largest;
    if (moved) {
        *largest = moved->next;
        moved->next = cause->portions;
        cause->portions = moved;
    }
}

/* In a short run, many a buffer is still filling. And a free list hands a few of a leak's blocks to
 * lines and holders that have no part in it. */
static bool is_slight(const portion *portion, const holder *holder) {
    static const double LEAST_UNPROVEN_SHARE = 0.02;
    const finding *finding = portion->finding;
    /* An interpreter's own caches fill at that pace. */
    bool is_python = finding->site_count > 0 && finding->sites->stack->python_depth > 0;
    bool is_trickle = is_python && (!holder || holder->kind == HOLDER_HELD) &&
                      portion->growth[FIELD_SIZE] < finding->history->trickle;
    return portion_share(portion) < (is_trickle             ? finding->history->trickle_share
                                     : finding->is_unproven ? LEAST_UNPROVEN_SHARE
                                                            : 0);
}

/* Beside a leak, the verdict cannot tell what such a cache's entries keep from that leak. */
static bool is_only_cache(const cause *cause) {
    return cause->fills_cache &&
           (!cause->holder || cause->holder->is_weak || cause->holder->has_not_grown);
}

static bool is_negligible(const cause *cause) {
    const portion *each = cause->portions;
    while (each && is_slight(each, cause->holder)) {
        each = each->next;
    }
    return !each || is_only_cache(cause) || (cause->holder && cause->holder->has_not_grown);
}

static bool leads_rather(const cause *a, const cause *b) {
    return is_only_cache(a) != is_only_cache(b) && !is_negligible(is_only_cache(a) ? b : a)
               ? is_only_cache(b)
               : size_in_bytes(a->portions) > size_in_bytes(b->portions);
}

static cause *largest_first(cause *unsorted) {
    cause *sorted = NULL, *largest = NULL;
    for (cause *each = unsorted; each; each = each->next) {
        lead_with_largest(each);
        if (each->portions && (!largest || leads_rather(each, largest))) {
            largest = each;
        }
    }
    for (cause *next; unsorted; unsorted = next) {
        next = unsorted->next;
        cause **place = &sorted;
        unsorted->is_listed = unsorted == largest || !is_negligible(unsorted);
        if (unsorted->is_listed) {
            while (*place &&
                   size_in_bytes((*place)->portions) >= size_in_bytes(unsorted->portions)) {
                place = &(*place)->next;
            }
            unsorted->next = *place;
            *place = unsorted;
        }
    }
    for (cause *each = sorted; each && each->next; each = each->next) {
        each->next->index = each->index + 1;
    }
    return sorted;
}

cause *causes_find(finding *findings, arena *arena) {
    grouping grouping = {.findings = findings, .arena = arena};
    for (certainty certainty = SURE; certainty < CERTAINTIES; certainty++) {
        for (finding *each = findings; each; each = each->next) {
            for (size_t i = 0; i < each->site_count; i++) {
                blamed_site *site = &each->sites[i];
                if (!site->cause && certainty_of(each, site) == certainty) {
                    place_site(&grouping, each, site, certainty);
                }
            }
        }
    }
    for (cause *each = grouping.causes; each; each = each->next) {
        own_up_to_missing_store(each, arena);
    }
    for (const finding *each = findings; each; each = each->next) {
        if (each->site_count == 0) {
            place_finding(&grouping, each);
        }
        fit_to_total(grouping.causes, each);
    }
    return largest_first(grouping.causes);
}
