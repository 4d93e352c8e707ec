#include "autograd/gradient_sum.h"
#include "core/compute.h"
#include "core/memory.h"

#include <stdlib.h>

struct gradient_term {
    tensor *grad;
    uint64_t sequence;
    size_t arrival;
};

gradient_sum *gradient_sum_create(tensor *target, bool sorted) {
    gradient_sum *self = host_allocate(1, sizeof *self);
    if (self) {
        *self = (gradient_sum){.target = tensor_retain(target), .sorted = sorted};
    }
    return self;
}

void gradient_sum_destroy(gradient_sum *self) {
    if (!self) {
        return;
    }
    for (size_t i = 0; i < self->count; i++) {
        tensor_release(self->terms[i].grad);
    }
    tensor_release(self->target);
    free(self->terms);
    free(self);
}

static bool add_to_first_term(gradient_sum *self, tensor *grad) {
    tensor *sum = compute_binary(FORMULA_ADD, self->terms[0].grad, grad, 1);
    if (!sum) {
        return false;
    }
    tensor_release(self->terms[0].grad);
    self->terms[0].grad = sum;
    return true;
}

bool gradient_sum_add(gradient_sum *self, tensor *grad, uint64_t sequence) {
    if (!self->sorted && self->count > 0) {
        return add_to_first_term(self, grad);
    }
    gradient_term *terms = host_make_room(self->terms, self->count, &self->capacity, sizeof *terms);
    if (!terms) {
        return false;
    }
    terms[self->count] = (gradient_term){tensor_retain(grad), sequence, self->count};
    self->terms = terms;
    self->count++;
    return true;
}

/* An op that uses a tensor twice gives two terms of one sequence, and qsort need not be stable. */
static int latest_op_first(const void *left, const void *right) {
    const gradient_term *a = left;
    const gradient_term *b = right;
    if (a->sequence != b->sequence) {
        return a->sequence > b->sequence ? -1 : 1;
    }
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

tensor *gradient_sum_total(gradient_sum *self) {
    qsort(self->terms, self->count, sizeof *self->terms, latest_op_first);
    for (size_t i = 1; i < self->count; i++) {
        if (!add_to_first_term(self, self->terms[i].grad)) {
            return NULL;
        }
    }
    return tensor_retain(self->terms[0].grad);
}
