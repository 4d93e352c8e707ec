/* Plain text that several formats embed, each with its own escaping. */
#ifndef LEAKLOOP_CLI_FORMATS_PLAIN_H
#define LEAKLOOP_CLI_FORMATS_PLAIN_H

#include "base/text.h"
#include "cli/report/groups.h"

/* These add whole lines. First the group's cause, if it has one, then its facts. */
void plain_add_group(text *out, const group *group, const char *indent, arena *arena);

/* The same after the summary, where that says more. */
void plain_add_whole_group(text *out, const group *group, arena *arena);

/* The same of one entry, with all of its causes and facts. */
void plain_add_entry(text *out, const entry *entry);

/* Adds `string`, safe in the content and in the quoted attributes of XML and HTML. */
void markup_add(text *out, const char *string);

#endif
