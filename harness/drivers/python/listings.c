/* The collector's listings of all objects, made harmless and quick to go through. */
#include "drivers/python/api.h"
#include "drivers/python/binding.h"

#include <stdint.h>
#include <string.h>

typedef struct object_head {
    int32_t references, more;
    const void *type;
} object_head;

static void *before_listing;

/* Frozen objects are missing from them, so they are thawed when the program asks for one. An audit
 * hook can never be removed, and one in Python would slow every id() down. */
static int on_audit(const char *event, void *arguments, void *context) {
    (void)arguments;
    (void)context;
    bool lists =
        before_listing && (!strcmp(event, "gc.get_objects") || !strcmp(event, "gc.get_referrers"));
    return lists ? python_call_for_effect(before_listing) : 0;
}

void leakloop_python_call_before_listings(void *callable) {
    static bool is_hooked;
    if (!is_hooked && python_api()) {
        is_hooked = true;
        python_api()->add_audit_hook(on_audit, NULL);
    }
    before_listing = callable;
}

/* tuple() of an iterator resizes its result, and fails if anything else refers to that by then. It
 * starts with room for ten items, and may be full. */
static bool may_be_half_built(const python_functions *api, void *object) {
    enum { FIRST_ROOM = 10 };
    const object_head *head = object;
    ssize_t length = head->type == api->tuple_type ? api->length_of(object) : 0;
    return length > 0 && (!api->item_of_tuple(object, length - 1) ||
                          (length >= FIRST_ROOM && head->references == 2));
}

void *leakloop_python_list_safely(void *get_objects) {
    const python_functions *api = python_api();
    void *list = api ? api->call(get_objects) : NULL;
    for (ssize_t i = list ? api->length_of(list) : 0; i-- > 0;) {
        if (may_be_half_built(api, api->item_of_list(list, i))) {
            api->retain(api->none);
            api->set_item(list, i, api->none);
        }
    }
    return list;
}

void *leakloop_python_select(void *objects, void *classes) {
    const python_functions *api = python_api();
    void *found = api ? api->new_list(0) : NULL;
    ssize_t count = found ? api->length_of(objects) : 0,
            kinds = found ? api->length_of(classes) : 0;
    for (ssize_t i = 0; i < count; i++) {
        object_head *each = api->item_of_list(objects, i);
        bool is_wanted = false;
        for (ssize_t k = 0; !is_wanted && k < kinds; k++) {
            is_wanted = api->is_subtype(each->type, api->item_of_list(classes, k));
        }
        if (is_wanted && api->append(found, each) != 0) {
            api->release(found);
            return NULL;
        }
    }
    return found;
}
