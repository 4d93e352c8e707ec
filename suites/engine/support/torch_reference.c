#include "torch_reference.h"
#include "assertions.h"
#include "samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Room for float32 rounding over the optimizers' 40 steps. The smallest effect that has to show,
 * that of AdamW's default weight decay, is over 100 times as large. */
static const float tolerance = 3e-6f;

static bool find_line(const char *start, char *line, int size) {
    FILE *file = fopen(TORCH_REFERENCE_PATH, "r");
    ck_assert_msg(file, "cannot open %s", TORCH_REFERENCE_PATH);
    bool found = false;
    while (!found && fgets(line, size, file)) {
        found = strncmp(line, start, strlen(start)) == 0;
    }
    fclose(file);
    return found;
}

void assert_matches_pytorch(const char *area, const char *name, const tensor *actual) {
    char key[128];
    char line[4096];
    snprintf(key, sizeof key, "%s/%s ", area, name);
    ck_assert_msg(find_line(key, line, sizeof line), "add %sto torch_reference.py", key);

    char *rest = line + strlen(key);
    tensor_shape shape = tensor_shape_of(actual);
    ck_assert_msg(strtoul(rest, &rest, 10) == shape.rank, "%shas the wrong rank", key);
    for (size_t dim = 0; dim < shape.rank; dim++) {
        ck_assert_msg(strtoul(rest, &rest, 10) == shape.dims[dim], "%shas the wrong shape", key);
    }
    float expected[MAX_SAMPLE_SIZE];
    ck_assert_uint_le(shape_count(shape), MAX_SAMPLE_SIZE);
    for (size_t i = 0; i < shape_count(shape); i++) {
        expected[i] = strtof(rest, &rest);
    }
    assert_close(name, actual, expected, shape_count(shape), tolerance);
}
