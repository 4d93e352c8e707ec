/* A tensor cut along one dimension, as spatial parallelism cuts it between processes. Here all the
 * shards are in one process. Gradients flow through every call.
 *
 * A function that returns a `sharded` returns a new one, or NULL with the reason in
 * engine_error(). */
#ifndef ENGINE_SHARDED_H
#define ENGINE_SHARDED_H

#include <engine/tensor.h>

enum { MAX_SHARDS = 16 };

typedef struct sharded sharded;

/* The shards' lengths differ by at most one. */
sharded *sharded_split(tensor *whole, size_t dim, size_t count);

/* Retains `shards`, whose shapes must agree outside `dim`. */
sharded *sharded_wrap(tensor *const *shards, size_t count, size_t dim);

/* Stores a new reference to each shard, halos included, and returns how many (0 for NULL). */
size_t sharded_unwrap(const sharded *self, tensor *shards[MAX_SHARDS]);

void sharded_destroy(sharded *self);

/* Pads the sharded dimension. The shards form a ring, and each receives halos from its neighbours:
 * the last `before` slices of the previous one and the first `after` of the next. */
sharded *sharded_circular_pad(const sharded *self, size_t before, size_t after);

/* tensor_conv1d() with stride 1 on each shard. The input must be sharded along its length, with
 * halos that add up to the filter's width less one. */
sharded *sharded_conv1d(const sharded *self, tensor *weight);

/* Joins the shards. Of the halos only the outer two remain, so padding and then gathering is the
 * same as tensor_circular_pad() on the whole. */
tensor *sharded_gather(const sharded *self);

#endif
