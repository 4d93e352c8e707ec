// Native leaks, each of which runs once as it is and once with its cure. test_native_cures.py knows
// the line to change by the step's name after it.
#include <leakloop.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <sys/mman.h>
#include <vector>

#define NOINLINE __attribute__((noinline))

namespace library {
int forward(int switches);
int open_table(char **table);
} // namespace library

namespace {
bool cured;
void *volatile sink;

void touch(void *block) {
    sink = block;
    sink = nullptr;
}

struct Node {
    double value = 1;
    std::shared_ptr<Node> input, other;
    std::weak_ptr<Node> weak_input;
};
using Pointer = std::shared_ptr<Node>;

struct Var {
    Pointer node;
    explicit Var(double value, Pointer input = {})
        : node(std::make_shared<Node>(Node{value, std::move(input), {}, {}})) {}
    Var &operator-=(double by) { return *this = Var(node->value - by, node); }
};
Var operator*(const Var &var, double by) { return Var(var.node->value * by, var.node); }

// clang-format off
Pointer sum_of(const Pointer &a, const Pointer &b) { return std::make_shared<Node>(Node{a->value + b->value, a, b, {}}); }
// clang-format on

struct Model {
    Var bias{1};
} model;
std::vector<Var> weights(1, Var(3));
std::vector<std::string> history;

NOINLINE void update() {
    if (cured) {
        model.bias = Var(model.bias.node->value * 0.5);
        return;
    }
    Var next = model.bias * 0.5;
    model.bias = next; // update
}

NOINLINE void update_by_reference() {
    for (Var &each : weights) {
        each -= 0.01; // update_by_reference
        each = cured ? Var(each.node->value) : each;
    }
}

NOINLINE void ring() {
    Pointer variable = std::make_shared<Node>(), seed = std::make_shared<Node>();
    if (cured) {
        variable->weak_input = sum_of(variable, seed);
        return;
    }
    variable->input = sum_of(variable, seed); // ring
}

NOINLINE Pointer operator-(const Pointer &a) {
    Pointer out = std::make_shared<Node>(Node{-a->value, a, {}, {}});
    out->weak_input = out;
    out->other = cured ? nullptr : out; // ring_in_operator
    return out;
}

NOINLINE void ring_in_operator() { Pointer negated = -std::make_shared<Node>(); }

NOINLINE void upgrade_config() {
    static struct Version { Version *older; } * latest;
    latest = new Version{latest}; // upgrade_config
    if (cured) {
        delete latest->older;
        latest->older = nullptr;
    }
}

NOINLINE void container() {
    std::string line(100, 'x');
    touch(const_cast<char *>(R"x(" once
        history.push_back(line);)x"));
    history.push_back(std::move(line)); // container
    if (cured) {
        history.clear();
    }
}

NOINLINE void owner() {
    auto *node = new Node; // owner
    touch(node);
    std::unique_ptr<Node> owned(cured ? node : nullptr);
}

NOINLINE void destructor() {
    alignas(std::string) char room[sizeof(std::string)];
    auto *text = new (room) std::string(100, 'x'); // destructor
    touch(text);
    if (cured) {
        text->~basic_string();
    }
}

NOINLINE void result() {
    char *copy = strdup(program_invocation_name); // result
    touch(copy);
    free(cured ? copy : nullptr);
}

NOINLINE void argument() {
    char *table = nullptr;
    int status = library::open_table(&table); // argument
    touch(table + status);
    free(cured ? table : nullptr);
}

NOINLINE void argument_without_types() {
    char *text = nullptr;
    int length = asprintf(&text, "%100d", 1); // argument_without_types
    touch(text + length);
    free(cured ? text : nullptr);
}

NOINLINE void inside_library() {
    int status = library::forward(2); // inside_library
    touch(&status);
}

NOINLINE void stream() {
    FILE *file = fopen("/dev/null", "r"); // stream
    if (cured) {
        fclose(file);
    }
}

NOINLINE void mapping() {
    void *page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // mapping
    if (cured) {
        munmap(page, 4096);
    }
}
} // namespace

#define RUN(step) run(#step, step)

static void run(const std::string &name, void (*step)()) {
    for (bool with_cure : {false, true}) {
        cured = with_cure;
        leakloop_run *loop = leakloop_begin((name + (cured ? "/cured" : "")).c_str(), nullptr);
        while (leakloop_next(loop)) {
            step();
        }
        leakloop_end(loop);
    }
}

int main() {
    RUN(update);
    RUN(update_by_reference);
    RUN(ring);
    RUN(ring_in_operator);
    RUN(upgrade_config);
    RUN(owner);
    RUN(destructor);
    RUN(result);
    RUN(argument);
    RUN(argument_without_types);
    RUN(inside_library);
    RUN(stream);
    RUN(mapping);
    RUN(container); // Last, since its spare room keeps stale pointers.
}

#line 1 "/usr/include/library.h"
NOINLINE int library::forward(int switches) {
    void *signature = malloc(switches * sizeof(double));
    touch(signature);
    free(cured ? signature : nullptr);
    return 0;
}

NOINLINE int library::open_table(char **table) {
    *table = static_cast<char *>(malloc(100));
    return *table == nullptr;
}
