/* System V segments count as mappings: while they are attached, and also while one that the loop
 * has made lies unattached and has not been removed. */
#ifndef LEAKLOOP_HOOKS_SEGMENTS_H
#define LEAKLOOP_HOOKS_SEGMENTS_H

/* Asks the kernel which lie so, since another process may attach or remove them. */
void segments_recount(void);

#endif
