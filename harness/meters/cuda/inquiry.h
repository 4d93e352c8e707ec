/* Asks the driver about a block that the meter did not see being made. */
#ifndef LEAKLOOP_METERS_CUDA_INQUIRY_H
#define LEAKLOOP_METERS_CUDA_INQUIRY_H

#include "meters/cuda/ledger.h"

typedef enum inquiry_kind { ABOUT_ADDRESS, ABOUT_ARRAY, ABOUT_MIPMAP } inquiry_kind;

/* Fills in the size and the place, as far as the driver knows them. Not for a callback. */
void inquire_about_address(uint64_t address, cuda_block *block);

/* The same for a callback, in which a call to the driver may hang. Another thread asks, and is
 * waited for only so long. `context` is the caller's. */
void inquire_from_callback(inquiry_kind kind, uint64_t name, void *context, cuda_block *block);

/* Whether the calling thread is the one that asks. */
bool inquiry_is_asking(void);

#endif
