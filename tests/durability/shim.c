/*
 * Preloaded into tensord, to watch its writes, syncs and replies, and to make its disk misbehave.
 *
 *   SHIM_TRACE        a file that gets each call as "kind size path\n" and then that many bytes
 *   SHIM_DROP_SYNC    a pattern of paths whose syncs report success and do nothing
 *   SHIM_SYNC_US      how much longer each sync takes
 *   SHIM_FULL         while this file exists, writes fail with ENOSPC
 *   SHIM_BROKEN       while this file exists, syncs fail with EIO
 *   SHIM_STALL        a pattern of paths whose syncs wait while the file SHIM_STALLED exists;
 *                     each adds a byte to that file
 *   SHIM_KILL_AT      the process is killed instead of making this write or sync, counted from 0
 *
 * Writes and syncs are traced after they succeed, and replies before they leave, so the trace never
 * flatters the order.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MOST_TRACED_BYTES = 8192 };

typedef struct path {
    char text[PATH_MAX];
} path;

static path path_of(int file)
{
    char link[32];
    path found = {""};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, found.text, sizeof found.text - 1) < 0)
        abort();
    return found;
}

/* One appending write, so that threads do not interleave. */
static void trace(const char *kind, int file, const void *bytes, size_t size)
{
    const char *destination = getenv("SHIM_TRACE");
    if (!destination)
        return;
    char line[PATH_MAX + 64];
    size = size < MOST_TRACED_BYTES ? size : MOST_TRACED_BYTES;
    int length = snprintf(line, sizeof line, "%s %zu %s\n", kind, size, path_of(file).text);
    struct iovec parts[] = {{line, (size_t)length}, {(void *)bytes, size}};
    int out = open(destination, O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (out < 0 || writev(out, parts, 2) < 0)
        abort();
    close(out);
}

static bool fails(const char *variable, int reason)
{
    const char *flag = getenv(variable);
    if (!flag || access(flag, F_OK) != 0)
        return false;
    errno = reason;
    return true;
}

static void die_if_due(void)
{
    static atomic_long calls;
    const char *fatal = getenv("SHIM_KILL_AT");
    if (fatal && calls++ == strtol(fatal, NULL, 10))
        raise(SIGKILL);
}

static void stall(int file)
{
    const char *pattern = getenv("SHIM_STALL"), *flag = getenv("SHIM_STALLED");
    if (!pattern || !flag || fnmatch(pattern, path_of(file).text, 0) != 0)
        return;
    int out = open(flag, O_WRONLY | O_APPEND);
    if (out >= 0 && (write(out, ".", 1) != 1 || close(out) != 0))
        abort();
    while (out >= 0 && access(flag, F_OK) == 0)
        usleep(1000);
}

static ssize_t write_at(int file, const void *bytes, size_t size, off64_t offset)
{
    die_if_due();
    ssize_t written =
        fails("SHIM_FULL", ENOSPC) ? -1 : syscall(SYS_pwrite64, file, bytes, size, offset);
    if (written >= 0)
        trace("write", file, bytes, (size_t)written);
    return written;
}

static int sync_with(long call, int file)
{
    const char *dropped = getenv("SHIM_DROP_SYNC");
    const char *delay = getenv("SHIM_SYNC_US");
    die_if_due();
    stall(file);
    if (dropped && fnmatch(dropped, path_of(file).text, 0) == 0)
        return 0;
    if (delay)
        usleep((useconds_t)strtoul(delay, NULL, 10));
    if (fails("SHIM_BROKEN", EIO) || syscall(call, file) != 0)
        return -1;
    trace("sync", file, NULL, 0);
    return 0;
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    return write_at(file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    return write_at(file, bytes, size, offset);
}

int fsync(int file)
{
    return sync_with(SYS_fsync, file);
}

int fdatasync(int file)
{
    return sync_with(SYS_fdatasync, file);
}

ssize_t send(int socket, const void *bytes, size_t size, int flags)
{
    trace("send", socket, bytes, size);
    return syscall(SYS_sendto, socket, bytes, size, flags, NULL, 0);
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    if (message->msg_iovlen > 0)
        trace("send", socket, message->msg_iov[0].iov_base, message->msg_iov[0].iov_len);
    return syscall(SYS_sendmsg, socket, message, flags);
}
