#include "owned.h"

#include <check.h>

enum { MAX_OWNED = 256 };

/* One member is set. */
typedef struct owned {
    tensor *tensor;
    optimizer *optimizer;
    metric *metric;
    sharded *sharded;
} owned;

static owned objects[MAX_OWNED];
static size_t count;

static owned *add(owned object) {
    ck_assert_msg(object.tensor || object.optimizer || object.metric || object.sharded, "%s",
                  engine_error());
    ck_assert_uint_lt(count, MAX_OWNED);
    objects[count] = object;
    return &objects[count++];
}

tensor *own(tensor *t) { return *own_variable(t); }

optimizer *own_optimizer(optimizer *o) { return add((owned){.optimizer = o})->optimizer; }

metric *own_metric(metric *m) { return add((owned){.metric = m})->metric; }

sharded *own_sharded(sharded *s) { return add((owned){.sharded = s})->sharded; }

tensor **own_variable(tensor *initial) { return &add((owned){.tensor = initial})->tensor; }

bool replace(tensor **variable, tensor *value) {
    if (!value) {
        return false;
    }
    tensor_release(*variable);
    *variable = value;
    return true;
}

void release_owned(void) {
    while (count > 0) {
        owned *object = &objects[--count];
        tensor_release(object->tensor);
        optimizer_destroy(object->optimizer);
        metric_destroy(object->metric);
        sharded_destroy(object->sharded);
        /* A stale pointer here would hide a lost object from Valgrind. */
        *object = (owned){0};
    }
}
