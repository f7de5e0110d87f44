/*
 * Preloaded into a server, to stand in for a disk whose syncs take a known time. The file named by
 * SLOW_SYNCS holds the state below, shared by the benchmark and every process of that server.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct {
    _Atomic int64_t delay_ns; /* while it is 0, syncs are real and are not counted */
    _Atomic int64_t count;
} * state;

__attribute__((constructor)) static void map_state(void)
{
    const char *path = getenv("SLOW_SYNCS");
    int file = path ? open(path, O_RDWR) : -1;
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (state == MAP_FAILED)
        abort();
    close(file);
}

/* Waits for the set delay instead of syncing, since a real sync could take longer. */
static int sync_or_wait(long call, int file)
{
    struct timespec left = {.tv_nsec = state->delay_ns};
    if (left.tv_nsec == 0)
        return (int)syscall(call, file);
    state->count++;
    while (nanosleep(&left, &left) != 0)
        continue;
    return 0;
}

int fsync(int file)
{
    return sync_or_wait(SYS_fsync, file);
}

int fdatasync(int file)
{
    return sync_or_wait(SYS_fdatasync, file);
}
