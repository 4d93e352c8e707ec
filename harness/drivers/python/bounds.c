#include "drivers/python/bounds.h"

#include "base/handles.h"
#include "drivers/python/blocks.h"
#include "drivers/python/containers.h"
#include "drivers/python/objects.h"

#include <string.h>

/* With the attributes for the bound and the items. Any other that has `private` in its name is the
 * class's own bookkeeping. */
static const struct bounded_class {
    const char *module, *name, *bound, *items, *private;
} CLASSES[] = {
    {.module = "collections", .name = "deque"},
    {.module = "functools", .name = "_lru_cache_wrapper"},
    {"queue", "Queue", "maxsize", "queue", NULL},
    {"asyncio.queues", "Queue", "_maxsize", "_queue", NULL},
    {"cachetools", "Cache", "_Cache__maxsize", "_Cache__data", "Cache__"},
};
enum { DEQUE, LRU_CACHE, CLASS_COUNT = sizeof CLASSES / sizeof *CLASSES };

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

typedef struct survey {
    uint64_t least_cached;
    handles earlier, referred;
    LIST(const void *) storage, born, shared;
    fact_list *facts;
    uint8_t kind_at_hand;
    bool has_failed;
} survey;

static survey current;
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

static bounded bounded_as(const void *object, size_t class) {
    const struct bounded_class *row = &CLASSES[class];
    if (class == DEQUE) {
        const void *deque = base_named(type_of_object(object), row->module, row->name);
        void *most = builtin_field(deque, "maxlen", object);
        bounded found = {positive(most), object};
        py.release(most);
        return found;
    }
    if (class == LRU_CACHE) {
        return of_lru_cache(object);
    }
    const void *attributes = attributes_of(object);
    const void *items = attributes ? py.item_named(attributes, row->items) : NULL;
    bool is_sized = items && length_of(items) >= 0;
    return (bounded){is_sized ? positive(py.item_named(attributes, row->bound)) : 0, items};
}

int bounded_class_of(const void *type) {
    for (int i = 0; i < CLASS_COUNT; i++) {
        if (base_named(type, CLASSES[i].module, CLASSES[i].name)) {
            return i + 1;
        }
    }
    return 0;
}

uint64_t bound_of(const void *object) {
    int class = bounded_class_of(type_of_object(object));
    return class ? bounded_as(object, (size_t) class - 1).bound : 0;
}

void bounds_forget(void) { handles_release(&lengths); }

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
    survey->has_failed |= !LIST_ADD(*survey->facts, (object_fact){(uintptr_t)object, kind});
}

static void add_container(survey *survey, const void *object, size_t class, const void *items) {
    add_storage(survey, items);
    if (class == LRU_CACHE) {
        add_storage(survey, object);
        each_item(items, add_link, survey);
        add_fact(survey, attributes_of(object), FACT_HELD);
    }
    void *name, *value;
    for (ssize_t at = 0;
         CLASSES[class].private && py.next_in_dict(attributes_of(object), &at, &name, &value);) {
        if (value != items && strstr(text_of(name), CLASSES[class].private)) {
            add_storage(survey, value);
        }
    }
}

/* In a container that gains no items, what grows is a single item, which no bound limits. */
void bounds_note(const void *object, int row) {
    survey *survey = &current;
    size_t class = (size_t)row - 1;
    bounded found = bounded_as(object, class);
    bool is_empty_cache = class == LRU_CACHE && !found.items;
    length_record *now =
        found.bound || is_empty_cache ? handles_add(&lengths, (uintptr_t)object) : NULL;
    if (!now) {
        return;
    }
    const length_record *before = handles_find(&survey->earlier, (uintptr_t)object);
    ssize_t least = class == LRU_CACHE ? (ssize_t)survey->least_cached : 1;
    now->length = is_empty_cache ? 0 : length_of(found.items);
    now->has_filled = before && (before->has_filled || now->length - before->length >= least);
    if (now->has_filled && found.bound) {
        add_container(survey, object, class, found.items);
    }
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
    span fields = traverser_of(type_of_object(object)).traverse
                      ? fields_of(object, basic_size_of(type_of_object(object)))
                      : (span){0};
    for (uintptr_t at = fields.start; at < fields.end; at += sizeof at) {
        uintptr_t word = *(const uintptr_t *)at;
        if (word && block_around(word, &(loop_block){0}).start == word) {
            add_fact(survey, (const void *)word, FACT_CONTAINER);
        }
    }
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

void bounds_begin_survey(uint64_t least_cached, fact_list *facts) {
    current =
        (survey){least_cached, lengths, .referred.record_size = sizeof(referred), .facts = facts};
    lengths = (handles){.record_size = sizeof(length_record)};
}

bool bounds_end_survey(void) {
    if (!current.has_failed) {
        note_items(&current);
    }
    handles_release(&current.earlier);
    handles_release(&current.referred);
    LIST_RELEASE(current.storage);
    LIST_RELEASE(current.born);
    LIST_RELEASE(current.shared);
    return !current.has_failed;
}
