/* One leak that is held and one that is lost, for tests that are about something else. */
#ifndef SUITES_HOLDERS_PLAIN_LEAKS_H
#define SUITES_HOLDERS_PLAIN_LEAKS_H

#include "holders.h"

static item *list;

static NOINLINE void keep_one(long i) {
    (void)i;
    list = new_item(list);
}

static NOINLINE void drop_one(long i) {
    (void)i;
    keep(hide(malloc(24)));
}

static json_t *heap_leak_of(void (*body)(long)) {
    json_t *result = run_loop(body, SHORT_LOOP);
    assert_verdict(result, "leak", "steady");
    return finding_on(result, "heap");
}

#endif
