/* A loop whose running total keeps every step's graph, until it is run with the argument "fixed".
 *
 *     cc -g running_loss.c $(pkg-config --cflags --libs leakloop) -o running_loss */
#include <leakloop.h>
#include <stdlib.h>

typedef struct node {
    float value;
    struct node *input;
} node;

static node *add(node *input, float value) {
    node *sum = malloc(sizeof *sum);
    if (!sum) {
        abort();
    }
    *sum = (node){(input ? input->value : 0) + value, input};
    return sum;
}

static void release(node *graph) {
    for (node *input; graph; graph = input) {
        input = graph->input;
        free(graph);
    }
}

static void detach(node *result) {
    release(result->input);
    result->input = NULL;
}

int main(int argc, char **argv) {
    (void)argv;
    node *total = NULL;

    leakloop_run *run = leakloop_begin("train/running_loss", NULL);
    while (leakloop_next(run)) {
        total = add(total, 0.5f);
        if (argc > 1) {
            detach(total);
        }
    }
    leakloop_verdict verdict = leakloop_end(run);

    release(total); /* Nothing is lost, so a checker that looks at exit sees no leak. */
    return verdict;
}
