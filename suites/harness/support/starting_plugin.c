/* Its constructor holds the loader's lock while it waits for a thread that makes interposed calls.
 */
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>

static sem_t done;
static void *volatile block;

static int returns(void *unused) { return unused != NULL; }

static void *work(void *unused) {
    thrd_t other;
    if (thrd_create(&other, returns, NULL) == thrd_success) {
        thrd_join(other, NULL);
    }
    free(block = memalign(64, 64));
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    waitpid(1, NULL, WNOHANG);
    sem_post(&done);
    return unused;
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    sem_init(&done, 0, 0);
    if (pthread_create(&thread, NULL, work, NULL) == 0) {
        sem_wait(&done);
        pthread_join(thread, NULL);
    }
}
