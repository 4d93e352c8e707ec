/* Carries what the Python package knows of its objects to an inspection. */
#include "drivers/loop.h"
#include "drivers/python/binding.h"
#include "drivers/python/containers.h"

static void (*ask_package)(int need);
static buffer storage;
static claims handed_in;

bool leakloop_python_claim(const claim *items, size_t count) {
    if (!buffer_reserve(&storage, count * sizeof *items + 1)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        ((claim *)storage.data)[i] = items[i];
        if (items[i].kind == CLAIM_CONTAINER) {
            containers_excuse(items[i].address);
        }
    }
    handed_in = (claims){storage.data, count, false};
    return true;
}

static claims list_claims(inspection_need need) {
    handed_in = (claims){.is_unready = true};
    ask_package((int)need);
    return handed_in;
}

void leakloop_python_list_claims_with(leakloop_run *run, void (*hand_in)(int need)) {
    /* A loop that is nested in another has been refused, and must leave the outer one's alone. */
    if (!measurement_is_decided(&run->measurement)) {
        ask_package = hand_in;
        run->measurement.driver.list_claims = list_claims;
    }
}
