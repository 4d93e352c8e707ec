#include "session/graphs.h"

bool graph_note(outcome *outcome, graph_news news) {
    meter_state *heap = heap_state_of(&outcome->session);
    if (!heap) {
        return false;
    }
    structure *structure = &heap->history.structure;
    structure->makes_graphs = true;
    if (news == GRAPHS_USED) {
        structure->has_growing_graph = structure->has_spent_graph = false;
    }
    if (news == GRAPHS_USED && !structure->graph_is_wasted) {
        outcome->graph.findings = NULL;
        outcome->graph.causes = NULL;
        arena_release(&outcome->graph.arena);
    }
    const stack_series *counted = news == GRAPH_WASTED ? heap->history.stacks : NULL;
    while (counted && (!counted->is_unfreeable || counted->is_left_out)) {
        counted = counted->next;
    }
    structure->graph_is_wasted |= counted != NULL;
    return counted != NULL;
}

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
