/* Frozen objects are missing from the collector's listings, so they are thawed when the program
 * asks for one. An audit hook can never be removed, and one in Python would slow every id() down.
 */
#include "drivers/python/api.h"
#include "drivers/python/binding.h"

#include <string.h>

static void *before_listing;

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
