#include "meters/guarded.h"

void guarded_set_loop(const meter *meter, bool running) {
    guarded_holdings *records = meter->records;
    lock_take(&records->guard);
    holdings_set_loop(&records->totals, running);
    lock_give(&records->guard);
}

reading guarded_read(const meter *meter, moment moment) {
    (void)moment;
    guarded_holdings *records = meter->records;
    /* Nearly always nothing has changed, and the lock costs two system calls. */
    if (records->totals.has_changed) {
        lock_take(&records->guard);
        records->totals.has_changed = false;
        records->last_reading = holdings_read(&records->totals);
        lock_give(&records->guard);
    }
    return holdings_add_mishaps(&records->totals, records->last_reading);
}

void guarded_stop(const meter *meter) { guarded_set_loop(meter, false); }

void watch_peak_of_holdings(const meter *meter, bool watches) {
    ((holdings *)meter->records)->is_peak_watched = watches;
}

void trace_holdings(const meter *meter, size_t site) {
    (void)site;
    ((holdings *)meter->records)->tracing = true;
}
