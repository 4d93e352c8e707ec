/* An autograd graph may turn out to be wasted only when it is dropped, and by then its holder is
 * gone. So what was found while it grew is set aside, and stands whatever the meters say later. */
#ifndef LEAKLOOP_SESSION_GRAPHS_H
#define LEAKLOOP_SESSION_GRAPHS_H

#include "session/outcome.h"

/* What a driver learns between steps. _library.py mirrors it. */
typedef enum graph_news {
    GRAPHS_MADE,  /* the program makes some */
    GRAPHS_USED,  /* none of those that the last inspection saw growing is wasted */
    GRAPH_WASTED, /* one is */
} graph_news;

/* Returns whether a graph that is neither suppressed nor left out has turned out to be wasted. */
bool graph_note(outcome *outcome, graph_news news);

/* Takes the outcome's findings and causes, which are of a growing graph. */
void graph_set_aside(outcome *outcome);

/* Once that graph is known to be wasted, adds its causes to the outcome's, and its findings if
 * there are no others. Returns whether it is. */
bool graph_bring_back(outcome *outcome);

#endif
