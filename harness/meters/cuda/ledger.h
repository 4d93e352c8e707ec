/* The CUDA memory that the loop has acquired and still holds. Any thread may record; outside a
 * loop nothing is kept. */
#ifndef LEAKLOOP_METERS_CUDA_LEDGER_H
#define LEAKLOOP_METERS_CUDA_LEDGER_H

#include "hooks/holdings.h"
#include "meters/cuda/places.h"

extern HIDDEN holdings cuda_totals;

typedef enum memory_kind {
    MEMORY_PLAIN,
    MEMORY_PITCHED,
    MEMORY_MANAGED,
    MEMORY_STREAM_ORDERED,
    MEMORY_VIRTUAL,
    MEMORY_ARRAY,
    MEMORY_PINNED,
    MEMORY_REGISTERED,
} memory_kind;

typedef struct cuda_block {
    memory_kind kind;
    unsigned place;
    int64_t size;
    const void *context; /* whose destruction frees it; NULL for none */
} cuda_block;

/* How the program refers to a block. Equal values in two spaces have nothing in common. */
typedef enum name_space { BY_ADDRESS, BY_ARRAY, BY_HANDLE, BY_MAPPING, NAME_SPACES } name_space;

typedef struct cuda_name {
    name_space space;
    uint64_t value;
} cuda_name;

void cuda_ledger_add(cuda_name name, cuda_block block);

/* For a name that the program must free, but whose memory is counted elsewhere or not its own. */
void cuda_ledger_add_empty(cuda_name name);

/* -1 if the name is unknown. */
int64_t cuda_ledger_size_of(cuda_name name);

/* A name is withdrawn before the driver frees it, because another thread may be given the same one
 * before this thread hears the outcome. */
typedef struct withdrawal {
    cuda_name name;
    bool is_known;
    uint64_t block;
} withdrawal;

withdrawal cuda_ledger_withdraw(cuda_name name);
void cuda_ledger_conclude(withdrawal withdrawal, bool freed);

/* For an unknown name that was freed. Each counts once: one that comes back, as the address of a
 * graph's allocation does, is not from before the loop. */
void cuda_ledger_release_earlier(cuda_name name, unsigned place, int64_t size);

/* Virtual memory lives until every handle to it is released and every mapping of it is gone. */
void cuda_ledger_map(uint64_t address, uint64_t length, uint64_t handle);
void cuda_ledger_retain(uint64_t handle, uint64_t mapped_address);

/* Returns how much of the range was not known to be mapped. */
uint64_t cuda_ledger_unmap(uint64_t address, uint64_t length);

void cuda_ledger_drop_context(const void *context);

/* For a request that has failed for lack of memory. */
void cuda_ledger_note_refusal(size_t size);

/* The rest are the meter's operations, for the loop's thread. */

/* Forgets everything, since nothing is heard between loops. */
void cuda_ledger_set_loop(bool running);

/* Call before each reading, with what pools say that they hold in each place. */
void cuda_ledger_settle(const int64_t reserved[MAX_PLACES]);

reading cuda_ledger_read(void);
int64_t cuda_ledger_held_in(size_t place); /* at the last reading */
int64_t cuda_ledger_libtorchs_in(size_t place);
size_t cuda_ledger_sites(const amount **held);
void cuda_ledger_targets(void (*each)(void *context, const char *target), void *context);

#endif
