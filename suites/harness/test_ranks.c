/* The option `agree`, with two processes that meet in each iteration as in a collective. */
#include "loops.h"
#include "suite.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COLLECTIVE = 100 };

static int peer;

/* Returns the peer's message, or -1 if it is gone. */
static int exchange(int own) {
    int theirs;
    bool done = send(peer, &own, sizeof own, MSG_NOSIGNAL) == sizeof own &&
                recv(peer, &theirs, sizeof theirs, MSG_WAITALL) == sizeof theirs;
    return done ? theirs : -1;
}

static int largest_vote(void *context, int vote) {
    (void)context;
    int theirs = exchange(vote);
    if (theirs == COLLECTIVE) {
        abort(); /* The ranks are out of step. */
    }
    return theirs < 0 || theirs > vote ? theirs : vote;
}

static void healthy(long i) { (void)i; }

static void leaking(long i) {
    (void)i;
    hoard(malloc(64));
}

static void filling(long i) {
    if (i < 300) {
        hoard(malloc(64));
    }
}

static void leaking_from_200(long i) {
    if (i >= 200) {
        hoard(malloc(1 << 16));
    }
}

static void dying(long i) {
    if (i == 50) {
        _exit(0);
    }
}

typedef struct rank {
    void (*body)(long iteration);
    uint64_t cap, iterations;
    const char *verdict, *reason;
} rank;

static const rank pairs[][2] = {
    {{healthy, 0, 0, "clean", "flat"}, {healthy, 0, 0, "clean", "flat"}},
    {{healthy, 0, 0, "clean", "flat"}, {leaking, 0, 0, "leak", "steady"}},
    {{healthy, 0, 0, "clean", "flat"}, {filling, 0, 0, "clean", "bounded"}},
    {{leaking, 0, 0, "leak", "steady"}, {leaking, 0, 0, "leak", "steady"}},
    {{healthy, 0, 0, "inconclusive", "other_rank"}, {leaking, 2048, 0, "leak", "cap"}},
    {{filling, 0, 0, "inconclusive", "other_rank"}, {healthy, 0, 64, "clean", "flat"}},
    {{healthy, 0, 0, "inconclusive", "other_rank"}, {healthy, 0, 3, "error", "bad_option"}},
    {{healthy, 0, 0, "error", "other_rank"}, {dying, 0, 0, "error", "unfinished"}},
    /* The first was clean at its latest look. */
    {{healthy, 0, 0, "clean", "flat"}, {leaking, 20000, 0, "leak", "cap"}},
    /* The second was clean at 128, and is still measured after that. */
    {{filling, 0, 0, "inconclusive", "other_rank"}, {leaking_from_200, 1 << 20, 0, "leak", "cap"}},
};

static void run_rank(const rank *rank, const char *number, int socket) {
    peer = socket;
    setenv("WORLD_SIZE", "2", 1);
    setenv("RANK", number, 1);
    leakloop_run *run = leakloop_begin(
        "ranks", WITH(.agree = largest_vote, .cap = rank->cap, .iterations = rank->iterations));
    for (long i = 0; leakloop_next(run); i++) {
        exchange(COLLECTIVE);
        rank->body(i);
    }
    leakloop_end(run);
    close(socket);
}

START_TEST(ranks_stop_together_each_with_its_own_verdict) {
    int sockets[2], status;
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    pid_t second = fork();
    close(sockets[second != 0]);
    if (second == 0) {
        run_rank(&pairs[_i][1], "1", sockets[1]);
        _exit(0);
    }
    run_rank(&pairs[_i][0], "0", sockets[0]);
    ck_assert(waitpid(second, &status, 0) == second && status == 0);

    json_t *results = take_results();
    ck_assert_uint_eq(json_array_size(results), 2);
    for (size_t i = 0; i < 2; i++) {
        json_t *result = json_array_get(results, i);
        const rank *rank = &pairs[_i][strcmp(string_at(result, "labels.rank"), "0") != 0];
        assert_verdict(result, rank->verdict, rank->reason);
    }
    if (pairs[_i][1].body != dying) {
        ck_assert_double_eq(number_at(results, "0.iterations"), number_at(results, "1.iterations"));
    }
}
END_TEST

int main(void) {
    Suite *suite = suite_create("ranks");
    add_table_test(add_loop_case(suite, "agree"), ranks_stop_together_each_with_its_own_verdict,
                   pairs);
    return suite_run(suite);
}
