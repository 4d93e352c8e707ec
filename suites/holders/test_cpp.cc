// C++ names, containers and shared pointers.
#include <sstream> // before Check, whose macro `fail` it trips over

#include "causes.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace training {
struct Node {
    std::shared_ptr<Node> input;
};

struct Metric {
    static std::vector<double> losses;
};
std::vector<double> Metric::losses;
} // namespace training

namespace {
using training::Node;

std::shared_ptr<Node> total;

json_t *run(void (*body)(long), uint64_t iterations = 256) {
    leakloop_options options{};
    options.size = sizeof options;
    options.iterations = iterations;
    return run_loop(body, &options);
}

NOINLINE void accumulate(long) { total = std::make_shared<Node>(Node{total}); }

NOINLINE void record(long i) { training::Metric::losses.push_back(static_cast<double>(i)); }

NOINLINE void tie_knot(long) {
    auto tensor = std::make_shared<Node>();
    auto view = std::make_shared<Node>(Node{tensor});
    tensor->input = view;
    hidden[hidden_count++] = ~reinterpret_cast<uintptr_t>(tensor.get());
}

using Sums = std::map<int, float>;

NOINLINE void drop_map(long) { hide(new Sums{{1, 1.0F}, {2, 2.0F}, {3, 3.0F}}); }
} // namespace

START_TEST(a_shared_pointer_in_an_unnamed_namespace) {
    assert_holder(run(accumulate), "held",
                  "held by `total` -> a chain of 25? blocks from accumulate (test_cpp.cc:*), of "
                  "class `Node`");
    total.reset();
}
END_TEST

START_TEST(a_static_member_that_doubles) {
    assert_holder(run(record, 0), "held",
                  "held by `training::Metric::losses` -> block from record (test_cpp.cc:*)");
}
END_TEST

START_TEST(shared_pointers_in_a_cycle) {
    assert_holder(run(tie_knot), "cycle", "lost in a cycle: a block from tie_knot *");
    while (hidden_count > 0) {
        auto last_owner = std::move(reinterpret_cast<Node *>(~hidden[--hidden_count])->input);
    }
}
END_TEST

START_TEST(a_dropped_map_is_no_cycle_though_its_nodes_point_back) {
    assert_holder(run(drop_map), "lost", "lost: nothing points to *drop_map*");
    while (hidden_count > 0) {
        delete reinterpret_cast<Sums *>(~hidden[--hidden_count]);
    }
}
END_TEST

// Its class is only declared in our debug information, so its size is not there.
START_TEST(a_local_of_a_class_from_a_library) {
    static uintptr_t disguised;
    std::ostringstream log;
    disguised = ~reinterpret_cast<uintptr_t>(&log);
    auto write = [](long) {
        *reinterpret_cast<std::ostringstream *>(~disguised) << std::string(100, 'x');
    };
    assert_holder(run(write, 0), "held", "held by `log` in *");
}
END_TEST

namespace training {
struct Op {
    virtual ~Op() = default;
    std::shared_ptr<Op> input;
};
struct Add : Op {};

struct Layer {
    std::map<std::string, std::vector<int>> cache;
};

struct Engine {
    std::shared_ptr<Op> tape;
    std::vector<Layer> layers = std::vector<Layer>(3);
};
std::shared_ptr<Engine> engine;
} // namespace training

START_TEST(members_types_and_lambdas_are_in_the_programs_words) {
    using training::engine;
    engine = std::make_shared<training::Engine>();
    auto step = [](long i) {
        engine->layers[2].cache[std::to_string(i)].resize(100);
        auto op = std::make_shared<training::Add>();
        op->input = engine->tape;
        engine->tape = op;
    };
    json_t *result = run(step);
    assert_cause(result, 0, 2, "engine->layers?2?.cache*",
                 "held by `training::engine->layers?2?.cache`, a "
                 "`std::map<std::string, std::vector<int>>` -> * a lambda (test_cpp.cc:*");
    assert_cause(result, 1, 2, "engine->tape = op;",
                 "held by `training::engine->tape`* of class `Add`");
    engine.reset();
}
END_TEST

START_TEST(a_shared_pointer_to_itself_is_a_cycle) {
    auto step = [](long) {
        auto node = std::make_shared<Node>();
        hidden[hidden_count++] = ~reinterpret_cast<uintptr_t>(node.get());
        node->input = node;
    };
    json_t *cause =
        assert_cause(run(step), 0, 1, "node->input = node;", "lost in a cycle: * -> itself");
    ck_assert(!cause || strstr(string_at(cause, "holder.hint"), "weak_ptr"));
    while (hidden_count > 0) {
        std::shared_ptr<Node> last =
            std::move(reinterpret_cast<Node *>(~hidden[--hidden_count])->input);
    }
}
END_TEST

int main() {
    Suite *suite = suite_create("holders in C++");
    TCase *tests = add_holder_case(suite, "cpp");
    tcase_add_test(tests, a_shared_pointer_in_an_unnamed_namespace);
    tcase_add_test(tests, a_static_member_that_doubles);
    tcase_add_test(tests, shared_pointers_in_a_cycle);
    tcase_add_test(tests, a_dropped_map_is_no_cycle_though_its_nodes_point_back);
    tcase_add_test(tests, a_local_of_a_class_from_a_library);
    tcase_add_test(tests, members_types_and_lambdas_are_in_the_programs_words);
    tcase_add_test(tests, a_shared_pointer_to_itself_is_a_cycle);
    return suite_run(suite);
}
