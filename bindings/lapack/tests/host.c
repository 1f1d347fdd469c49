/* Takes the steps that its arguments name, on libraries made from `solver.c`. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int own_solve(void) __attribute__((weak));

static void *library;

static int call(const char *name) { return ((int (*)(void))dlsym(library, name))(); }

static void *keep_calling(void *start) {
    for (;;) ((void (*)(void))start)();
    return NULL;
}

/* Each child calls LAPACK, and loads a library, while the parent had a thread that was calling. */
static int fork_often(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, keep_calling, dlsym(library, "start"));
    for (int round = 0, status; round < 300; round++) {
        if (fork() == 0) alarm(30), _exit(call("solve") || !dlopen("libresolv.so.2", RTLD_NOW));
        if (wait(&status) < 0 || status) _exit(1);
    }
    _exit(0);
}

static int take(const char *step) {
    if (!strncmp(step, "local=", 6)) return !(library = dlopen(step + 6, RTLD_NOW | RTLD_LOCAL));
    if (!strncmp(step, "global=", 7)) return !(library = dlopen(step + 7, RTLD_NOW | RTLD_GLOBAL));
    if (!strncmp(step, "gone=", 5)) return dlopen(step + 5, RTLD_NOW | RTLD_NOLOAD) != NULL;
    if (!strcmp(step, "close")) return dlclose(library);
    if (!strcmp(step, "own")) return own_solve();
    if (!strcmp(step, "jump")) return ((void (*)(void))dlsym(library, "start"))(), call("finish");
    if (!strcmp(step, "fork")) return fork_often();
    return call(step) || dlerror();
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (take(argv[i])) return i;
}
