/* Takes the place of watch.c in a build without the toolkit's headers. */
#include "meters/cuda/watch.h"

static bool refuse(text *explanation) {
    text_add(explanation, "this leakloop was built without the CUDA toolkit's headers. Build it "
                          "again with -Dcuda=enabled");
    return false;
}

bool cuda_watch_begin(void *driver, text *explanation) {
    (void)driver;
    return refuse(explanation);
}

bool cuda_watch_settle(text *explanation) { return refuse(explanation); }

bool cuda_watch_confirm(text *explanation) { return refuse(explanation); }

void cuda_watch_end(void) {}

void cuda_watch_forked(void) {}
