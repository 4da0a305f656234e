/* What all parts of the supervisor share: failure, paths, and tables. src/isolation.rs describes the whole. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <search.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/user.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Linux takes paths of up to PATH_MAX bytes. The rest is room for one prefix, so that joining needs no check. */
typedef char path_buffer[2 * PATH_MAX + 64];

__attribute__((noreturn)) static void die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), number);
    _exit(128 + number);
}

/* The kernel kills the program with its supervisor. nestune knows this ending by its signal. */
__attribute__((noreturn, format(printf, 1, 2))) static void refuse(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    die_of(SIGSYS);
}

static void *present(void *memory)
{
    if (!memory)
        refuse("the supervisor ran out of memory");
    return memory;
}

static int64_t monotonic_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The root is the empty path, so that every other is its folder, a slash and a name. */
static const char *or_root(const char *path)
{
    return *path ? path : "/";
}

static char *join(path_buffer joined, const char *folder, const char *name)
{
    size_t length = strlen(folder);
    memmove(joined, folder, length);
    snprintf(joined + length, sizeof(path_buffer) - length, "/%s", name);
    return joined;
}

/* The rest of `path`, if it is `folder` or lies in it. */
static const char *within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]) ? path + length : NULL;
}

static bool read_link(const char *path, path_buffer target)
{
    ssize_t length = readlink(path, target, PATH_MAX);
    target[length < 0 ? 0 : length] = '\0';
    return length >= 0;
}

/* The number after `name` in a file of /proc, or -1. */
static long long proc_field(const char *path, const char *name, int base)
{
    char line[256];
    long long value = -1;
    FILE *file = fopen(path, "re");
    while (file && value == -1 && fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0)
            value = strtoull(line + strlen(name), NULL, base);
    if (file)
        fclose(file);
    return value;
}

static long long status_field(pid_t thread, const char *name, int base)
{
    char path[64];
    sprintf(path, "/proc/%d/status", thread);
    return proc_field(path, name, base);
}

/* The first member of whatever a table of files holds. */
struct file_id {
    dev_t device;
    ino_t inode;
};

static struct file_id id_of(const struct stat *status)
{
    return (struct file_id){status->st_dev, status->st_ino};
}

static bool is_same_file(const struct stat *first, const struct stat *second)
{
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

static int compare_ids(const void *first, const void *second)
{
    const struct file_id *a = first, *b = second;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static void *find_file(void **table, const struct stat *status)
{
    struct file_id id = id_of(status);
    void **found = tfind(&id, table, compare_ids);
    return found ? *found : NULL;
}

/* A new entry is zero but for its id. */
static void *find_or_add_file(void **table, const struct stat *status, size_t size)
{
    struct file_id *entry = find_file(table, status);
    if (!entry) {
        entry = present(calloc(1, size));
        *entry = id_of(status);
        present(tsearch(entry, table, compare_ids));
    }
    return entry;
}
