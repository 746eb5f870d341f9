// Preloaded into a server. It writes down each call that changes a file beneath one folder, and at
// a chosen call kills the server or fills its disk. disk_faults.py is its other half.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kLine = 1024 };
enum Fault { kNone, kKill, kFill };

// Shared with the test, under a lock on its file.
struct Plan {
  int32_t fault;
  int32_t skip;  // How many steps that match the pattern are let through.
  int32_t isFull;
  char pattern[kLine];
  char struck[kLine];    // The step at which the fault came.
  char previous[kLine];  // A run of writes to one file is one step.
};

static const char* root;
static pid_t server;
static int trace;
static int planFile;
static struct Plan* plan;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static int openInRoot(const char* name, int flags) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", root, name);
  return syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC);
}

// Launchers before the server, and tools that it starts, have this library too.
__attribute__((constructor)) static void begin(void) {
  char program[PATH_MAX];
  const char* wanted = getenv("DISK_FAULTS_PROGRAM");
  if (!wanted || !realpath("/proc/self/exe", program) || strcmp(program, wanted) != 0) return;
  root = getenv("DISK_FAULTS_ROOT");
  trace = openInRoot("trace", O_WRONLY | O_APPEND);
  planFile = openInRoot("plan", O_RDWR);
  plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, planFile, 0);
  if (trace < 0 || plan == MAP_FAILED) abort();
  server = getpid();
}

// The name within the root, or null. With no `path` it is the descriptor's own.
static const char* nameOf(int descriptor, const char* path, char full[PATH_MAX]) {
  if (getpid() != server) return NULL;
  ssize_t length = 0;
  if (!path || path[0] != '/') {
    char link[32] = "/proc/self/cwd";
    if (descriptor != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if ((length = readlink(link, full, PATH_MAX - 1)) < 0) return NULL;
  }
  snprintf(full + length, PATH_MAX - length, "%s%s", path && length ? "/" : "", path ? path : "");
  // Nothing relies on these.
  if (strstr(full, " (deleted)") || strstr(full, "/console.") || strstr(full, "-shm")) return NULL;
  const size_t prefix = strlen(root);
  if (strncmp(full, root, prefix) != 0) return NULL;
  return full[prefix] == '/' ? full + prefix + 1 : full[prefix] ? NULL : ".";
}

// Whether the call fails. The database has room set aside, so it fails only if it is the one
// struck.
static bool strikes(const char* line, bool isNewStep) {
  const bool needsRoom = strncmp(line, "unlink", 6) != 0 && !strstr(line, "/sandlot.db");
  if (plan->isFull) return needsRoom;
  const bool counts = isNewStep && strncmp(line, "create", 6) != 0;
  if (plan->fault == kNone || !counts || fnmatch(plan->pattern, line, FNM_EXTMATCH) != 0) {
    return false;
  }
  if (plan->skip-- > 0) return false;
  const enum Fault fault = plan->fault;
  plan->fault = kNone;
  strcpy(plan->struck, line);
  if (fault == kKill) kill(server, SIGKILL);
  plan->isFull = true;
  return true;
}

// If this returns true, the call is to be made and its result given to `leave`.
static bool enter(char line[kLine], const char* verb, const char* name, const char* other) {
  line[0] = '\0';
  if (!name) return true;
  snprintf(line, kLine - 1, "%s %s%s%s", verb, name, other ? " " : "", other ? other : "");
  pthread_mutex_lock(&turn);
  flock(planFile, LOCK_EX);
  const bool isNewStep = strcmp(line, plan->previous) != 0;
  const bool fails = strikes(line, isNewStep);
  strcpy(plan->previous, fails ? "" : line);
  flock(planFile, LOCK_UN);
  if (fails || (!isNewStep && strcmp(verb, "write") == 0)) {
    line[0] = '\0';
    pthread_mutex_unlock(&turn);
  }
  if (fails) errno = ENOSPC;
  return !fails;
}

static long leave(char line[kLine], long result) {
  if (!line[0]) return result;
  const int cause = errno;
  strcat(line, "\n");
  if (result >= 0) syscall(SYS_write, trace, line, strlen(line));
  pthread_mutex_unlock(&turn);
  errno = cause;
  return result;
}

#define STEP(verb, name, other, ...) \
  char line[kLine];                  \
  return enter(line, verb, name, other) ? leave(line, syscall(__VA_ARGS__)) : -1

#define STEP_ON(descriptor, verb, ...) \
  char full[PATH_MAX];                 \
  STEP(verb, nameOf(descriptor, NULL, full), NULL, __VA_ARGS__)

// Only calls that make or remove a name count.
static const char* nameIf(bool exists, int folder, const char* path, char full[PATH_MAX]) {
  const char* name = nameOf(folder, path, full);
  struct stat status;
  return name && (lstat(full, &status) == 0) == exists ? name : NULL;
}

ssize_t write(int to, const void* bytes, size_t size) {
  STEP_ON(to, "write", SYS_write, to, bytes, size);
}

// Each transaction is a step of its own. SQLite ends one with a header of 24 bytes, whose second
// word is not zero, and a page.
static void separateTransactions(const char* bytes, size_t size) {
  static __thread int writesUntilNext;
  if (writesUntilNext > 0 && --writesUntilNext == 0) plan->previous[0] = '\0';
  if (plan && size == 24 && memcmp(bytes + 4, "\0\0\0\0", 4) != 0) writesUntilNext = 2;
}

ssize_t pwrite(int to, const void* bytes, size_t size, off_t offset) {
  separateTransactions(bytes, size);
  STEP_ON(to, "write", SYS_pwrite64, to, bytes, size, offset);
}

ssize_t copy_file_range(int from, off64_t* in, int to, off64_t* out, size_t size, unsigned flags) {
  STEP_ON(to, "write", SYS_copy_file_range, from, in, to, out, size, flags);
}

int ftruncate(int file, off_t size) { STEP_ON(file, "write", SYS_ftruncate, file, size); }
int fsync(int file) { STEP_ON(file, "sync", SYS_fsync, file); }
int fdatasync(int file) { STEP_ON(file, "sync", SYS_fdatasync, file); }

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  char full[PATH_MAX];
  const char* name = flags & O_CREAT ? nameIf(false, AT_FDCWD, path, full) : NULL;
  STEP("create", name, NULL, SYS_openat, AT_FDCWD, path, flags, mode);
}

int mkdir(const char* path, mode_t mode) {
  char full[PATH_MAX];
  STEP("mkdir", nameIf(false, AT_FDCWD, path, full), NULL, SYS_mkdirat, AT_FDCWD, path, mode);
}

int rename(const char* from, const char* to) {
  char source[PATH_MAX], target[PATH_MAX];
  STEP("rename", nameIf(true, AT_FDCWD, from, source), nameOf(AT_FDCWD, to, target), SYS_renameat2,
       AT_FDCWD, from, AT_FDCWD, to, 0);
}

// The new name comes first, since the old one may be outside the root.
int link(const char* from, const char* to) {
  char source[PATH_MAX], target[PATH_MAX];
  STEP("link", nameOf(AT_FDCWD, to, target), nameOf(AT_FDCWD, from, source), SYS_linkat, AT_FDCWD,
       from, AT_FDCWD, to, 0);
}

int unlinkat(int folder, const char* path, int flags) {
  char full[PATH_MAX];
  STEP("unlink", nameIf(true, folder, path, full), NULL, SYS_unlinkat, folder, path, flags);
}

int unlink(const char* path) { return unlinkat(AT_FDCWD, path, 0); }

int remove(const char* path) {
  struct stat status;
  const bool isFolder = lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
  return unlinkat(AT_FDCWD, path, isFolder ? AT_REMOVEDIR : 0);
}

// SQLite calls them by these names.
__typeof__(open) open64 __attribute__((alias("open")));
__typeof__(pwrite) pwrite64 __attribute__((alias("pwrite")));
__typeof__(ftruncate) ftruncate64 __attribute__((alias("ftruncate")));
