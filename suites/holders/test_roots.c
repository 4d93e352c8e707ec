/* Each kind of root on the loop's own thread. */
#include "holders.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static NOINLINE item *push(item *list) { return new_item(list); }

static NOINLINE void keep_in_static(long i) {
    static item *volatile cache;
    if (i < 0) {
        free_items(cache);
    } else {
        cache = push(cache);
    }
}

START_TEST(a_static_in_a_function) {
    assert_holder(run_loop(keep_in_static, SHORT_LOOP), "held", "held by `*cache` -> a chain *");
    keep_in_static(-1);
}
END_TEST

static char *volatile inside[256];

static NOINLINE void keep_inside(long i) { inside[i] = (char *)hide(malloc(60)) + 59; }

START_TEST(an_interior_pointer) {
    assert_holder(run_loop(keep_inside, SHORT_LOOP), "held", "held by `inside` -> at least *");
}
END_TEST

static _Thread_local item *tape;

static void keep_on_tape(long i) {
    (void)i;
    tape = push(tape);
}

START_TEST(a_thread_local) {
    assert_holder(run_loop(keep_on_tape, SHORT_LOOP), "held", "held by thread-local `tape` -> *");
    free_items(tape);
}
END_TEST

static pthread_key_t key;

static void keep_under_key(long i) {
    (void)i;
    pthread_setspecific(key, push(pthread_getspecific(key)));
}

START_TEST(a_pthread_key) {
    ck_assert_int_eq(pthread_key_create(&key, NULL), 0);
    assert_holder(run_loop(keep_under_key, SHORT_LOOP), "held", "held by thread-specific data ->*");
    free_items(pthread_getspecific(key));
}
END_TEST

static void (*plugin_keep)(int is_thread_local);
static int is_thread_local;

static void keep_in_plugin(long i) {
    (void)i;
    plugin_keep(is_thread_local);
}

START_TEST(a_variable_of_a_library_that_was_loaded_late) {
    void *plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
    ck_assert_ptr_nonnull(plugin);
    plugin_keep = dlsym(plugin, "plugin_keep");
    is_thread_local = _i;
    assert_holder(run_loop(keep_in_plugin, SHORT_LOOP), "held",
                  _i ? "held by thread-local `plugin_thread_list` in libholders_plugin.so -> *"
                     : "held by `plugin_list` in libholders_plugin.so -> *");
    ((void (*)(void))dlsym(plugin, "plugin_clear"))();
}
END_TEST

static item *volatile alias;

static NOINLINE void loop_with_local(bool has_alias) {
    item *running_total = NULL;
    leakloop_run *run = leakloop_begin("local", SHORT_LOOP);
    while (leakloop_next(run)) {
        running_total = push(running_total);
        alias = has_alias ? running_total : NULL;
    }
    leakloop_end(run);
    free_items(running_total);
}

START_TEST(a_local_is_named_unless_a_global_holds_the_same) {
    loop_with_local(_i);
    assert_holder(at(take_results(), "0"), "held",
                  _i ? "held by `alias` -> *"
                     : "held by `running_total` in loop_with_local -> a chain of 256 blocks *");
}
END_TEST

static void push_onto(item **list) { *list = push(*list); }

static NOINLINE void loop_onto(item **list) {
    leakloop_run *run = leakloop_begin("outer", SHORT_LOOP);
    while (leakloop_next(run)) {
        push_onto(list);
    }
    leakloop_end(run);
}

static NOINLINE void own_a_model(void) {
    struct {
        long steps[3];
        item *history;
    } model = {0};
    loop_onto(&model.history);
    free_items(model.history);
}

START_TEST(a_struct_in_an_outer_frame) {
    own_a_model();
    assert_holder(at(take_results(), "0"), "held", "held by `model` in own_a_model -> *");
}
END_TEST

static ucontext_t scheduler, coroutine;
static item **outer_list;

static void run_coroutine(void) { loop_onto(outer_list); }

START_TEST(the_stack_that_a_coroutine_has_left) {
    enum { STACK_SIZE = 1 << 20 };
    item *list = NULL;
    outer_list = &list;
    getcontext(&coroutine);
    /* Unknown to leakloop, or `coroutine` would hold the stack and all that was ever on it. */
    long stack = syscall(SYS_mmap, NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    coroutine.uc_stack = (stack_t){.ss_sp = (void *)stack, .ss_size = STACK_SIZE};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, run_coroutine, 0);
    swapcontext(&scheduler, &coroutine);
    outer_list = NULL;
    assert_holder(at(take_results(), "0"), "held", "held by a stack slot* -> a chain of 256 *");
    free_items(list);
}
END_TEST

enum { POOL_SIZE = 1 << 30, POOL_SLOT = POOL_SIZE / 16 };
static item **volatile pool;
static uintptr_t concealed_pool;

static NOINLINE item **pool_create(void) {
    item **made = mmap(NULL, POOL_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    keep(made);
    return made;
}

static NOINLINE void set_up_pool(bool is_named) {
    concealed_pool = ~(uintptr_t)pool_create();
    pool = is_named ? (item **)~concealed_pool : NULL;
}

static NOINLINE void keep_in_pool(long i) {
    item **slots = (item **)~concealed_pool;
    push_onto(&slots[POOL_SLOT]);
    if (i == 255) {
        mprotect(slots, POOL_SIZE, PROT_NONE);
    }
}

START_TEST(a_pool_that_is_mapped_and_even_protected) {
    set_up_pool(_i);
    json_t *result = run_loop(keep_in_pool, SHORT_LOOP);
    mprotect((void *)~concealed_pool, POOL_SIZE, PROT_READ);
    assert_holder(result, "held",
                  _i ? "held by `pool` -> mapping from pool_create * -> a chain of 256 blocks *"
                     : "held by * -> mapping from pool_create * -> a chain of 256 blocks *");
    free_items(((item **)~concealed_pool)[POOL_SLOT]);
    munmap((void *)~concealed_pool, POOL_SIZE);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("holder roots");
    TCase *tests = add_holder_case(suite, "roots");
    tcase_add_test(tests, a_static_in_a_function);
    tcase_add_test(tests, an_interior_pointer);
    tcase_add_test(tests, a_thread_local);
    tcase_add_test(tests, a_pthread_key);
    tcase_add_loop_test(tests, a_local_is_named_unless_a_global_holds_the_same, 0, 2);
    tcase_add_test(tests, a_struct_in_an_outer_frame);
    TCase *plain = add_holder_case(suite, "what checkers object to");
    tcase_set_tags(plain, "unsanitized");
    tcase_add_loop_test(plain, a_variable_of_a_library_that_was_loaded_late, 0, 2);
    tcase_add_test(plain, the_stack_that_a_coroutine_has_left);
    tcase_add_loop_test(plain, a_pool_that_is_mapped_and_even_protected, 0, 2);
    return suite_run(suite);
}
