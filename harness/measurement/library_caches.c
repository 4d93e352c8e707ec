#include "measurement/library_caches.h"

/* oneDNN, behind PyTorch's convolutions on the CPU, keeps 1,024 kernels, one for each shape. */
static bool is_library_cache(const holder *holder) {
    static const char *const owners[] = {"dnnl::impl::global_primitive_cache",
                                         "dnnl::impl::kernel_cache",
                                         "ideep::utils::computation_cache"};
    for (size_t i = 0; holder && i < sizeof owners / sizeof *owners; i++) {
        if (holder->kind == HOLDER_HELD && strstr(holder->text, owners[i])) {
            return true;
        }
    }
    return false;
}

/* Its kernels come from many stacks, most of which gain too seldom to have been blamed. They are
 * made in the same file, below the same line of the program. */
static bool is_akin(const stack *a, const stack *b) {
    return a->depth > 0 && b->depth > 0 && a->frames->module == b->frames->module &&
           a->python_depth > 0 && b->python_depth > 0 &&
           frames_are_one_place(*a->python_frames, *b->python_frames);
}

static bool leave_out(books *books, const stack *cached) {
    bool is_any_new = false;
    for (size_t i = 0; i < books->account_count; i++) {
        for (trail *each = books->accounts[i].dossier.trails; each; each = each->next) {
            stack *own = (stack *)each->stack;
            bool is_sibling = is_akin(own, cached) && trail_drift(each).kind != DRIFT_STEADY &&
                              each->held_since > 1;
            if ((own == cached || is_sibling) && !each->is_left_out && !each->twin_of) {
                own->is_suppressed = own->is_bounded = each->is_left_out = is_any_new = true;
            }
        }
    }
    return is_any_new;
}

bool leave_out_library_caches(outcome *outcome) {
    bool is_any_new = false;
    for (const finding *each = outcome->findings; each; each = each->next) {
        for (size_t i = 0; i < each->site_count; i++) {
            const cause *cause = each->sites[i].cause;
            if (cause && is_library_cache(cause->holder)) {
                is_any_new |= leave_out(&outcome->books, each->sites[i].stack);
            }
        }
    }
    return is_any_new;
}
