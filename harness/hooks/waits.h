#ifndef LEAKLOOP_HOOKS_WAITS_H
#define LEAKLOOP_HOOKS_WAITS_H

/* Records that this process is meant to run loops, so that no shell can hide its failure. */
void waits_note_joining(void);

#endif
