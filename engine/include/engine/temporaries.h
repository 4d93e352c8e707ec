/* Owns the intermediate results of an expression:
 *
 *     temporaries temps = {0};
 *     tensor *product = hold(&temps, tensor_matmul(x, weight));
 *     return release_after(&temps, tensor_add(product, bias));
 */
#ifndef ENGINE_TEMPORARIES_H
#define ENGINE_TEMPORARIES_H

#include <engine/tensor.h>

enum { MAX_TEMPORARIES = 32 };

typedef struct temporaries {
    size_t count;
    tensor *held[MAX_TEMPORARIES];
} temporaries;

/* Takes over the reference and lends it back. When full, releases it and fails. */
tensor *hold(temporaries *temps, tensor *t);

void release_held(temporaries *temps);

/* Releases what is held and passes `result` through. */
tensor *release_after(temporaries *temps, tensor *result);

#endif
