#include "meters/gauges.h"

#include "base/growable.h"
#include "base/own_work.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "gauge:"

enum { LONGEST_NAME = 200 };

/* Leaves room to add and subtract readings. */
static const int64_t LARGEST_VALUE = INT64_MAX / 8;

typedef struct gauge_meter {
    meter meter; /* first, so that a pointer to it leads here */
    leakloop_gauge gauge;
    int64_t at_start;
    int device; /* of `reserved_from` */
    char name[sizeof PREFIX + LONGEST_NAME];
} gauge_meter;

static buffer storage;
static size_t count;

static gauge_meter *gauges(void) { return storage.data; }

size_t gauge_count(void) { return count; }

const meter *gauge_at(size_t index) {
    gauges()[index].meter.name = gauges()[index].name; /* It moves when the list changes. */
    return &gauges()[index].meter;
}

/* The callback is the program's code: what it frees, such as finished work, must count. */
static bool ask_with(bool (*read)(void *context, int64_t *value), const leakloop_gauge *gauge,
                     int64_t *value) {
    *value = 0;
    unsigned depth = own_work_suspend();
    bool known = read && read(gauge->context, value);
    own_work_resume(depth);
    return known;
}

static bool ask(const leakloop_gauge *gauge, int64_t *value) {
    return ask_with(gauge->read, gauge, value);
}

static bool in_range(int64_t value) { return value <= LARGEST_VALUE && value >= -LARGEST_VALUE; }

static meter_availability gauge_start(const meter *meter, meter_setup *setup) {
    gauge_meter *self = (gauge_meter *)meter;
    if (!ask(&self->gauge, &self->at_start)) {
        const char *why_not = self->gauge.why_not;
        text_add_printable(setup->explanation, why_not ? why_not : "its callback gave no value");
        return METER_NOT_MEASURED;
    }
    if (!in_range(self->at_start)) {
        text_add(setup->explanation, "its callback gave a value beyond 2^60");
        return METER_BLIND;
    }
    self->at_start = meter->shown_only ? 0 : self->at_start;
    setup->cap.size = meter->unit == LEAKLOOP_BYTES ? setup->byte_cap : 0;
    return METER_MEASURING;
}

/* Growth that has got there sooner than foreseen is no less of a leak. */
static int64_t left_of(int64_t capacity, int64_t value) {
    return capacity == 0 ? 0 : capacity > value ? capacity - value : 1;
}

static reading gauge_read(const meter *meter, moment moment) {
    (void)moment;
    const gauge_meter *self = (const gauge_meter *)meter;
    int64_t value;
    if (!ask(&self->gauge, &value)) {
        return (reading){.fault = "its callback stopped giving a value"};
    }
    if (!in_range(value)) {
        return (reading){.fault = "its callback gave a value beyond 2^60"};
    }
    int64_t capacity;
    bool has_room = ask_with(self->gauge.read_capacity, &self->gauge, &capacity) &&
                    in_range(capacity) && capacity > self->at_start;
    int64_t peak;
    bool has_peak = ask_with(self->gauge.read_peak, &self->gauge, &peak) && in_range(peak);
    return (reading){.held.size = value - self->at_start,
                     .peak = has_peak ? peak - self->at_start : 0,
                     .room = has_room ? capacity - self->at_start : 0,
                     .left = left_of(self->gauge.capacity, value)};
}

int64_t gauge_reserve(size_t index, int *device) {
    const gauge_meter *self = &gauges()[index];
    int64_t value;
    *device = self->device;
    return self->gauge.reserved_from && ask(&self->gauge, &value) && in_range(value) ? value : 0;
}

bool gauges_have_reserve(bool on_a_device) {
    for (size_t i = 0; i < count; i++) {
        if (gauges()[i].gauge.reserved_from &&
            !(on_a_device && gauges()[i].device == PINNED_MEMORY)) {
            return true;
        }
    }
    return false;
}

static bool parse_device(const char *name, int *device) {
    enum { MOST_DIGITS = 3 };
    const char *rest = strncmp(name, "cuda:", strlen("cuda:")) == 0 ? name + strlen("cuda:") : "";
    size_t digits = strspn(rest, "0123456789");
    *device = digits ? (int)strtol(rest, NULL, 10) : PINNED_MEMORY;
    return digits ? digits <= MOST_DIGITS && !rest[digits] : strcmp(rest, "host") == 0;
}

static size_t place_of(const char *name) {
    size_t place = 0;
    while (place < count && strcmp(gauges()[place].name + strlen(PREFIX), name) != 0) {
        place++;
    }
    return place;
}

const meter *gauge_named(const char *name) {
    size_t place = place_of(name);
    return place < count ? gauge_at(place) : NULL;
}

const char *gauge_add(const leakloop_gauge *given) {
    leakloop_gauge gauge;
    const char *fault = given ? copy_growable(&gauge, sizeof gauge, given) : "the gauge is NULL";
    if (fault) {
        return fault;
    }
    if (!gauge.name || !*gauge.name || strlen(gauge.name) > LONGEST_NAME) {
        return "a gauge needs a name of 1 to 200 bytes";
    }
    if (!gauge.read) {
        return "a gauge needs a read callback";
    }
    if (gauge.unit != LEAKLOOP_BYTES && gauge.unit != LEAKLOOP_OBJECTS) {
        return "a gauge's unit is LEAKLOOP_BYTES or LEAKLOOP_OBJECTS";
    }
    if (gauge.capacity < 0 || !in_range(gauge.capacity)) {
        return "a gauge's capacity is from 0 to 2^60";
    }
    int device = PINNED_MEMORY;
    if (gauge.reserved_from && !parse_device(gauge.reserved_from, &device)) {
        return "a gauge's reserved_from is \"cuda:\" and a device's number, or \"cuda:host\"";
    }
    if (place_of(gauge.name) < count) {
        return "there is already a gauge of that name";
    }
    if (!buffer_reserve(&storage, (count + 1) * sizeof(gauge_meter))) {
        return "out of memory";
    }
    gauge_meter *added = &gauges()[count++];
    added->gauge = gauge;
    added->device = device;
    added->meter = (meter){.unit = gauge.unit,
                           .shown_only = gauge.shown_only || gauge.reserved_from,
                           .is_pool = gauge.read_capacity != NULL,
                           .is_high_water = gauge.is_high_water,
                           .start = gauge_start,
                           .read = gauge_read};
    snprintf(added->name, sizeof added->name, PREFIX "%s", gauge.name);
    return NULL;
}

const char *gauge_remove(const char *name) {
    size_t place = name ? place_of(name) : count;
    if (place == count) {
        return "there is no gauge of that name";
    }
    memmove(&gauges()[place], &gauges()[place + 1], (--count - place) * sizeof(gauge_meter));
    return NULL;
}
