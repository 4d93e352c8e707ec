#include "gate.h"
#include "support/owned.h"
#include "support/samples.h"

#include <engine/ops.h>
#include <engine/temporaries.h>

enum { BATCH = 2, CHANNELS = 3, LENGTH = 16, SHARDS = 2, LENGTH_DIM = 2 };

/* A new signal each time, so that a reference leaked to it costs memory. */
static sharded *next_signal(void) {
    tensor *whole = sample_parameter(SHAPE(BATCH, CHANNELS, LENGTH), 0);
    sharded *parts = sharded_split(whole, LENGTH_DIM, SHARDS);
    tensor_release(whole);
    return parts;
}

static bool gathers_to_length(const sharded *parts, size_t length) {
    tensor *whole = sharded_gather(parts);
    bool ok = whole && tensor_shape_of(whole).dims[LENGTH_DIM] == length;
    tensor_release(whole);
    return ok;
}

START_TEST(split_and_gather) {
    tally work = {0};
    LEAKLOOP_WITH("sharded/split_and_gather", &loop_options) {
        sharded *parts = next_signal();
        count(&work, gathers_to_length(parts, LENGTH));
        sharded_destroy(parts);
    }
    assert_all_succeeded(work);
}
END_TEST

START_TEST(unwrap_and_wrap) {
    tally work = {0};
    LEAKLOOP_WITH("sharded/unwrap_and_wrap", &loop_options) {
        sharded *parts = next_signal();
        tensor *shards[MAX_SHARDS];
        size_t shard_count = sharded_unwrap(parts, shards);
        sharded *again = sharded_wrap(shards, shard_count, LENGTH_DIM);
        for (size_t i = 0; i < shard_count; i++) {
            tensor_release(shards[i]);
        }
        count(&work, gathers_to_length(again, LENGTH));
        sharded_destroy(again);
        sharded_destroy(parts);
    }
    assert_all_succeeded(work);
}
END_TEST

START_TEST(circular_pad) {
    tally work = {0};
    LEAKLOOP_WITH("sharded/circular_pad/no_grad", &loop_options) {
        no_grad_begin();
        sharded *parts = next_signal();
        sharded *padded = sharded_circular_pad(parts, 2, 1);
        no_grad_end();
        count(&work, gathers_to_length(padded, 2 + LENGTH + 1));
        sharded_destroy(padded);
        sharded_destroy(parts);
    }
    assert_all_succeeded(work);
}
END_TEST

/* Filters of width 1 need no halos, and so no padding. */
static tensor *filter_next_signal(tensor *weight) {
    size_t halo = tensor_shape_of(weight).dims[2] / 2;
    sharded *parts = next_signal();
    sharded *padded = halo > 0 ? sharded_circular_pad(parts, halo, halo) : NULL;
    sharded *filtered = sharded_conv1d(halo > 0 ? padded : parts, weight);
    tensor *whole = sharded_gather(filtered);
    sharded_destroy(filtered);
    sharded_destroy(padded);
    sharded_destroy(parts);
    return whole;
}

static const struct {
    const char *name;
    size_t width;
    bool with_backward;
} convolutions[] = {
    {"sharded/conv1d/pointwise/forward", 1, false},
    {"sharded/conv1d/pointwise/backward", 1, true},
    {"sharded/conv1d/circular/forward", 3, false},
    {"sharded/conv1d/circular/backward", 3, true},
};

START_TEST(convolution) {
    tensor *weight = own(sample_parameter(SHAPE(1, CHANNELS, convolutions[_i].width), 1));
    tally work = {0};
    LEAKLOOP_WITH(convolutions[_i].name, &loop_options) {
        temporaries temps = {0};
        tensor *loss = hold(&temps, tensor_sum(hold(&temps, filter_next_signal(weight))));
        count(&work, convolutions[_i].with_backward
                         ? tensor_backward(loss, NULL) && tensor_grad(weight)
                         : tensor_requires_grad(loss));
        tensor_clear_grad(weight);
        release_held(&temps);
    }
    assert_all_succeeded(work);
}
END_TEST

void add_sharded_loops(Suite *suite) {
    TCase *loops = add_case(suite, "sharded");
    tcase_add_test(loops, split_and_gather);
    tcase_add_test(loops, unwrap_and_wrap);
    tcase_add_test(loops, circular_pad);
    tcase_add_loop_test(loops, convolution, 0, (int)COUNT_OF(convolutions));
}
