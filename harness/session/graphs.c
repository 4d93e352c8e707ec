#include "session/graphs.h"

void graph_set_aside(outcome *outcome) {
    outcome->graph.findings = outcome->findings;
    outcome->graph.causes = outcome->causes;
    outcome->graph.arena = outcome->arena;
    outcome->findings = NULL;
    outcome->causes = NULL;
    outcome->arena = (arena){0};
}

bool graph_bring_back(outcome *outcome) {
    if (!outcome->graph.findings ||
        !heap_state_of(&outcome->session)->history.structure.graph_is_wasted) {
        return false;
    }
    outcome->findings = outcome->findings ? outcome->findings : outcome->graph.findings;
    cause **end = &outcome->causes;
    while (*end && *end != outcome->graph.causes) {
        end = &(*end)->next;
    }
    *end = outcome->graph.causes;
    size_t count = 0;
    for (cause *each = outcome->causes; each; each = each->next) {
        each->index = count++;
    }
    return true;
}
