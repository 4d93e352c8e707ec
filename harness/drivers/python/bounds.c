#include "drivers/python/bounds.h"

#include "base/handles.h"
#include "drivers/python/blocks.h"
#include "drivers/python/containers.h"
#include "drivers/python/excused.h"
#include "drivers/python/objects.h"
#include "drivers/python/spelling.h"
#include "model/known_holders.h"

#include <inttypes.h>
#include <string.h>

/* Beside the rows of the table, plus one. */
enum { EXCUSED_BY_NAME = INT16_MAX };

typedef struct bounded {
    uint64_t bound; /* 0 if it has none */
    const void *items;
} bounded;

typedef struct length_record {
    ssize_t length;
    bool has_filled;
} length_record;

/* Of an object from the loop that the containers lead to. */
typedef struct referred {
    uint32_t count; /* of the references from those, and from other such objects */
    uint8_t kind;   /* of its fact */
} referred;

typedef LIST(const void *) object_list;

/* A container that is filling. It has either `words`, or a `name` that excuses it, or a bound. */
typedef struct filler {
    const void *object;
    const char *words, *name;
    uint64_t bound;
    ssize_t gained;
} filler;

/* The one that gains most items need not gain most bytes. */
enum { MOST_NAMED = 4 };

typedef struct survey {
    uint64_t least_cached;
    handles earlier, referred;
    object_list storage, excused, born, shared;
    fact_list *facts;
    text *filling;
    filler fastest[MOST_NAMED + 1]; /* in order; the last is spare */
    uint8_t kind_at_hand;
    bool is_excusing;
    bool has_failed;
} survey;

static survey current;
static const suppression *of_user;
static handles lengths = {.record_size = sizeof(length_record)};

static uint64_t positive(const void *number) {
    int overflow;
    bool is_int = number && type_of_object(number) == py.int_type;
    long long value = is_int ? py.number_of(number, &overflow) : 0;
    return value > 0 ? (uint64_t)value : 0;
}

static bool is_first_link(ssize_t index, const void *key, const void *item, void *is_link) {
    (void)index;
    (void)key;
    *(bool *)is_link = base_named(type_of_object(item), "functools", "_lru_list_elem");
    return false;
}

/* Only a cache with a bound keeps its results in links. */
static int find_table(const void *referent, void *table) {
    bool is_table = false;
    if (type_of_object(referent) == py.dict_type) {
        each_item(referent, is_first_link, &is_table);
    }
    *(const void **)table = is_table ? referent : NULL;
    return is_table;
}

static bounded of_lru_cache(const void *cache) {
    bounded found = {0};
    each_referent(cache, find_table, &found.items);
    const void *attributes = found.items ? attributes_of(cache) : NULL;
    const void *asking = attributes ? py.item_named(attributes, "cache_parameters") : NULL;
    const void *cells =
        asking && type_of_object(asking) == py.function_type ? py.closure_of(asking) : NULL;
    found.bound = cells ? positive(content_of_cell(py.item_of_tuple(cells, 0))) : 0;
    return found;
}

static void each_parameter(const void *optimizer, const known_holder *row, item_visitor *visit,
                           void *context) {
    const void *groups = py.item_named(attributes_of(optimizer), row->bound);
    for (ssize_t i = 0; groups && type_of_object(groups) == py.list_type && i < length_of(groups);
         i++) {
        const void *parameters = py.item_named(py.item_of_list(groups, i), "params");
        if (parameters && type_of_object(parameters) == py.list_type) {
            each_item(parameters, visit, context);
        }
    }
}

/* New parameters may come without end, so one makes the count negative for good. */
static bool count_if_old(ssize_t index, const void *key, const void *parameter, void *context) {
    (void)index;
    (void)key;
    int64_t *count = context;
    *count = *count < 0 || birth_of(parameter) ? -1 : *count + 1;
    return *count >= 0;
}

static bounded bounded_as(const void *object, const known_holder *row) {
    if (row->kind == KNOWN_DEQUE) {
        const void *deque = base_named(type_of_object(object), row->owner, row->name);
        void *most = builtin_field(deque, "maxlen", object);
        bounded found = {positive(most), object};
        py.release(most);
        return found;
    }
    if (row->kind == KNOWN_LRU_CACHE) {
        return of_lru_cache(object);
    }
    const void *attributes = attributes_of(object);
    const void *items = attributes ? py.item_named(attributes, row->items) : NULL;
    if (!items || length_of(items) < 0) {
        return (bounded){0};
    }
    if (row->kind == KNOWN_OPTIMIZER) {
        int64_t count = 0;
        each_parameter(object, row, count_if_old, &count);
        return (bounded){count >= length_of(items) ? (uint64_t)count : 0, items};
    }
    return (bounded){positive(py.item_named(attributes, row->bound)), items};
}

static const known_holder *row_of_class(const void *type) {
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        if (row->kind <= KNOWN_BOUNDED_CLASS && base_named(type, row->owner, row->name)) {
            return row;
        }
    }
    return NULL;
}

uint64_t bound_of(const void *object) {
    const known_holder *row = row_of_class(type_of_object(object));
    return row && row->kind != KNOWN_OPTIMIZER ? bounded_as(object, row).bound : 0;
}

int holder_class_of(const void *type) {
    const known_holder *row = row_of_class(type);
    return row                                ? (int)(row - known_holders) + 1
           : excused_may_be_of(type, of_user) ? EXCUSED_BY_NAME
                                              : 0;
}

void bounds_begin_run(const suppression *suppressions) {
    handles_release(&lengths);
    of_user = suppressions;
}

static void add_storage(survey *survey, const void *object) {
    survey->has_failed |= !LIST_ADD(survey->storage, object);
}

static bool add_link(ssize_t index, const void *key, const void *link, void *survey) {
    (void)index;
    (void)key;
    add_storage(survey, link);
    return true;
}

static void add_fact(survey *survey, const void *object, unsigned kind) {
    kind = survey->is_excusing && kind != FACT_HELD ? FACT_EXCUSED : kind;
    survey->has_failed |= !LIST_ADD(*survey->facts, (object_fact){(uintptr_t)object, kind});
}

/* Of the blocks from the loop that the object's own fields point to. */
static void add_facts_of_fields(survey *survey, const void *object, unsigned kind) {
    span fields = traverser_of(type_of_object(object)).traverse
                      ? fields_of(object, basic_size_of(type_of_object(object)))
                      : (span){0};
    for (uintptr_t at = fields.start; at < fields.end; at += sizeof at) {
        uintptr_t word = *(const uintptr_t *)at;
        if (word && block_around(word, &(loop_block){0}).start == word) {
            add_fact(survey, (const void *)word, kind);
        }
    }
}

/* A subclass could run the program's code for it. */
static bool add_gradient(ssize_t index, const void *key, const void *parameter, void *survey) {
    (void)index;
    (void)key;
    const void *type = type_of_object(parameter), *base = base_named(type, NULL, "TensorBase");
    void *gradient = base && type == base_named(type, "torch.nn.parameter", "Parameter")
                         ? builtin_field(base, "grad", parameter)
                         : NULL;
    if (gradient) {
        add_facts_of_fields(survey, gradient, FACT_ITEM);
    }
    py.release(gradient);
    return true;
}

static void add_container(survey *survey, const void *object, const known_holder *row,
                          const void *items) {
    add_storage(survey, items);
    if (row->kind == KNOWN_LRU_CACHE) {
        add_storage(survey, object);
        each_item(items, add_link, survey);
        add_fact(survey, attributes_of(object), FACT_HELD);
    } else if (row->kind == KNOWN_OPTIMIZER) {
        each_parameter(object, row, add_gradient, survey);
    }
    void *name, *value;
    for (ssize_t at = 0;
         row->private && py.next_in_dict(attributes_of(object), &at, &name, &value);) {
        if (value != items && strstr(text_of(name), row->private)) {
            add_storage(survey, value);
        }
    }
}

static void rank_filler(survey *survey, filler added) {
    filler *at = survey->fastest + MOST_NAMED;
    for (; at > survey->fastest && (!at[-1].object || at[-1].gained < added.gained); at--) {
        *at = at[-1];
    }
    *at = added;
}

/* In a container that gains no items, what grows is a single item, which no bound limits. Returns
 * whether it is filling. */
static bool note_length(survey *survey, filler container, ssize_t length, ssize_t least) {
    length_record *now = handles_add(&lengths, (uintptr_t)container.object);
    const length_record *before = handles_find(&survey->earlier, (uintptr_t)container.object);
    if (!now) {
        return false;
    }
    *now =
        (length_record){length, before && (before->has_filled || length - before->length >= least)};
    if (now->has_filled) {
        container.gained = length - before->length;
        rank_filler(survey, container);
    }
    return now->has_filled;
}

static void note_excused(const void *container, const char *name, const char *words) {
    if (note_length(&current, (filler){container, words, .name = name}, length_of(container), 1)) {
        current.has_failed |= !LIST_ADD(current.excused, container);
    }
}

void bounds_note(const void *object, int class) {
    if (class == EXCUSED_BY_NAME) {
        excused_each_container(object, of_user, note_excused);
        return;
    }
    const known_holder *row = &known_holders[class - 1];
    bounded found = bounded_as(object, row);
    bool is_cache = row->kind == KNOWN_LRU_CACHE;
    filler container = {object, row->words, is_cache ? "function's cache" : row->name,
                        .bound = found.bound};
    if (is_cache && !found.items) {
        handles_add(&lengths, (uintptr_t)object); /* It is empty, or has no bound. */
    } else if (found.bound && note_length(&current, container, length_of(found.items),
                                          is_cache ? (ssize_t)current.least_cached : 1)) {
        add_container(&current, object, row, found.items);
    }
}

/* A library's own caches gain an entry now and then, so one is told of only if it gains most. */
static void add_filler(text *out, const filler *each) {
    text words = {0};
    if (each->words || !each->bound) {
        text_format(&words, each->words ? "%s" : "what holder:%s excuses",
                    each->words ? each->words : each->name);
    } else if (spelling_add(&words, each->object) || out->length == 0) {
        text_format(&words, "a %s that is filling towards its declared bound of %" PRIu64,
                    each->name, each->bound);
    }
    if (!strstr(text_string(out), text_string(&words))) {
        text_format(out, "%s%s", out->length > 0 ? ", and in " : "", text_string(&words));
    }
    text_release(&words);
}

static int count_reference(const void *object, void *context) {
    survey *survey = context;
    referred *known = handles_find(&survey->referred, (uintptr_t)object);
    if (!known && birth_of(object)) {
        known = handles_add(&survey->referred, (uintptr_t)object);
        survey->has_failed |= !known || !LIST_ADD(survey->born, object);
        if (known) {
            known->kind = survey->kind_at_hand;
        }
    }
    if (known) {
        known->count++;
    }
    return 0;
}

static int share(const void *object, void *context) {
    survey *survey = context;
    referred *known = handles_find(&survey->referred, (uintptr_t)object);
    if (known && known->kind != FACT_HELD && known->kind != FACT_CONTAINER) {
        known->kind = FACT_HELD;
        survey->has_failed |= !LIST_ADD(survey->shared, object);
    }
    return 0;
}

/* A container from before the loop is in no snapshot, but the room that it has gained since is. */
static void note_storage(survey *survey, const void *object) {
    referred *known = handles_find(&survey->referred, (uintptr_t)object);
    if (known || !(known = handles_add(&survey->referred, (uintptr_t)object))) {
        return;
    }
    known->kind = FACT_CONTAINER;
    containers_excuse((uintptr_t)object);
    add_fact(survey, object, FACT_CONTAINER);
    add_facts_of_fields(survey, object, FACT_CONTAINER);
}

/* By reference counts. Pointers cannot tell: stale ones make up to half of all objects look held.
 */
static void note_items(survey *survey) {
    size_t unique = 0;
    for (size_t i = 0; i < survey->storage.count; i++) {
        size_t known = survey->referred.count;
        note_storage(survey, survey->storage.items[i]);
        survey->storage.items[unique] = survey->storage.items[i];
        unique += survey->referred.count > known;
    }
    survey->kind_at_hand = FACT_ITEM;
    for (size_t i = 0; i < unique; i++) {
        each_referent(survey->storage.items[i], count_reference, survey);
    }
    survey->kind_at_hand = FACT_PART;
    for (size_t i = 0; i < survey->born.count; i++) {
        each_referent(survey->born.items[i], count_reference, survey);
    }
    for (size_t i = 0; i < survey->born.count; i++) {
        const void *object = survey->born.items[i];
        const referred *known = handles_find(&survey->referred, (uintptr_t)object);
        if (references_to(object) > known->count) {
            share(object, survey);
        }
    }
    for (size_t i = 0; i < survey->shared.count; i++) {
        each_referent(survey->shared.items[i], share, survey);
    }
    for (size_t i = 0; i < survey->born.count; i++) {
        const referred *known = handles_find(&survey->referred, (uintptr_t)survey->born.items[i]);
        add_fact(survey, survey->born.items[i], known->kind);
    }
}

void bounds_begin_survey(uint64_t least_cached, fact_list *facts, text *filling) {
    text_release(filling);
    current = (survey){least_cached, lengths, .referred.record_size = sizeof(referred),
                       .facts = facts, .filling = filling};
    lengths = (handles){.record_size = sizeof(length_record)};
}

static void note_and_release_items(survey *survey) {
    if (!survey->has_failed) {
        note_items(survey);
    }
    handles_release(&survey->referred);
    LIST_RELEASE(survey->storage);
    LIST_RELEASE(survey->born);
    LIST_RELEASE(survey->shared);
}

bool bounds_end_survey(void) {
    note_and_release_items(&current);
    current.storage = current.excused;
    current.is_excusing = true;
    note_and_release_items(&current);
    handles_release(&current.earlier);
    const filler *first = current.fastest;
    for (const filler *each = first; each < first + MOST_NAMED && each->object; each++) {
        if (each == first || each->gained > 0) {
            add_filler(current.filling, each);
        }
    }
    return !current.has_failed;
}
