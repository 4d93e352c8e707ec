#include "hooks/segments.h"

#include "base/fork.h"
#include "base/list.h"
#include "hooks/mappings.h"

#include <errno.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct segment {
    int id;
    origin origin;
    int64_t counted;
} segment;

/* Under the mappings' lock. */
static LIST(segment) made;
static _Atomic bool has_any;

static bool describe(int id, struct shmid_ds *facts) {
    int saved_errno = errno;
    bool exists = syscall(SYS_shmctl, id, IPC_STAT, facts) == 0;
    errno = saved_errno;
    return exists;
}

static void note_made(int id) {
    origin origin = holdings_origin(&mapping_totals.totals);
    lock_take(&mapping_totals.guard);
    size_t place = 0;
    while (place < made.count && made.items[place].id != id) {
        place++;
    }
    if (place == made.count && !LIST_ADD(made, (segment){id, origin, 0})) {
        mapping_totals.totals.lost_count = true;
    }
    has_any = true;
    lock_give(&mapping_totals.guard);
}

EXPORT int shmget(key_t key, size_t size, int flags) {
    int id = (int)syscall(SYS_shmget, key, size, flags);
    if (id >= 0 && (key == IPC_PRIVATE || flags & IPC_CREAT) && mapping_totals.totals.loop &&
        !doing_own_work()) {
        note_made(id);
    }
    return id;
}

EXPORT void *shmat(int id, const void *address, int flags) {
    void *result = (void *)syscall(SYS_shmat, id, address, flags);
    struct shmid_ds facts = {0};
    if (result != (void *)-1 && describe(id, &facts)) {
        mappings_record((range){0}, 0,
                        mappings_new_range(result, facts.shm_segsz, __builtin_return_address(0)));
    }
    return result;
}

EXPORT int shmdt(const void *address) {
    range attached = mappings_starting_at(address);
    uint64_t began = ranges_next_number;
    int result = (int)syscall(SYS_shmdt, address);
    if (result == 0) {
        mappings_record(attached, began, (range){0});
    }
    return result;
}

/* Returns whether it is still worth following. */
static bool recount(segment *segment) {
    holdings *totals = &mapping_totals.totals;
    if (!holdings_is_current(totals, segment->origin)) {
        return false;
    }
    struct shmid_ds facts = {0};
    bool exists = describe(segment->id, &facts) && !(facts.shm_perm.mode & SHM_DEST);
    int64_t size = exists && facts.shm_nattch == 0 ? (int64_t)facts.shm_segsz : 0;
    holdings_count(totals, segment->origin,
                   (amount){size - segment->counted, (size > 0) - (segment->counted > 0)});
    segment->counted = size;
    return exists;
}

void segments_recount(void) {
    if (!has_any) {
        return;
    }
    lock_take(&mapping_totals.guard);
    size_t kept = 0;
    for (size_t i = 0; i < made.count; i++) {
        if (recount(&made.items[i])) {
            made.items[kept++] = made.items[i];
        }
    }
    made.count = kept;
    has_any = kept > 0;
    lock_give(&mapping_totals.guard);
}

/* Another thread may have been half way through a change. */
static void abandon_list(void) { made = (__typeof__(made)){0}; }
IN_FORKED_CHILD(abandon_list);
