/* Preloaded into emulated programs, so that they can start other programs of their kind with no
 * binfmt entry. The host's own programs are started as they are.
 * With MACHINE, the target's e_machine, it is compiled for the host's programs instead.
 * LOADER is musl's, which installers run, and by which its programs are told on the host's CPU. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int spawn_function(pid_t *, const char *, const posix_spawn_file_actions_t *,
                           const posix_spawnattr_t *, char *const[], char *const[]);
typedef int exec_function(const char *, char *const[], char *const[]);

#ifndef MACHINE
#define IS_THE_TARGETS 1
/* This library's own header, which the linker provides. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
#define MACHINE __ehdr_start.e_machine
#endif

static char launcher[PATH_MAX], program[PATH_MAX];
static exec_function *real_execve, *real_execvpe;
static spawn_function *real_spawn, *real_spawnp;

__attribute__((constructor)) static void prepare(void) {
  const char *given = getenv("WY_EMULATOR");
  snprintf(launcher, sizeof launcher, "%s", given ? given : "");
#if IS_THE_TARGETS
  given = getenv("_WHEELYARD_PROGRAM");
  snprintf(program, sizeof program, "%s", given ? given : "");
  /* The host's loader would complain about this library. The launcher puts it back. */
  given = getenv("_WHEELYARD_PRELOAD");
  if (given) setenv("LD_PRELOAD", given, 1);
  else unsetenv("LD_PRELOAD");
#endif
  real_execve = dlsym(RTLD_NEXT, "execve");
  real_execvpe = dlsym(RTLD_NEXT, "execvpe");
  real_spawn = dlsym(RTLD_NEXT, "posix_spawn");
  real_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
}

#if IS_THE_TARGETS
/* A program that reads its own file gets that, and not the script that stands in for it. This is
 * how pip and uv learn which wheels a Python can take. */
static int open_file(const char *path, int flags, va_list rest) {
  int creates = flags & O_CREAT || (flags & O_DIRECTORY && flags & O_ACCMODE);
  if (*program && !(flags & O_ACCMODE) && *path == '/' && !strcmp(path, program_invocation_name))
    path = program;
  return openat(AT_FDCWD, path, flags, creates ? va_arg(rest, int) : 0);
}

#define OPEN(name, more_flags)                              \
  int name(const char *path, int flags, ...) {              \
    va_list rest;                                           \
    va_start(rest, flags);                                  \
    int file = open_file(path, flags | (more_flags), rest); \
    va_end(rest);                                           \
    return file;                                            \
  }
#undef open64
OPEN(open, 0)
OPEN(open64, O_LARGEFILE)
#endif

static int needs_emulator(const char *path) {
  union { ElfW(Ehdr) header; char bytes[4096]; } start;
#ifdef LOADER
  if (*launcher && !strcmp(path, LOADER)) return 1;
#endif
  int file = *launcher && !access(path, X_OK) ? openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return 0;
  ssize_t length = read(file, &start, sizeof start);
  close(file);
  if (length < (ssize_t)sizeof start.header) return 0;
#if IS_THE_HOSTS_CPU
  if (!memmem(start.bytes, length, LOADER, sizeof LOADER)) return 0;
#endif
  return !memcmp(start.header.e_ident, ELFMAG, SELFMAG) && start.header.e_machine == MACHINE;
}

static const char *on_path(const char *name, char found[PATH_MAX]) {
  const char *rest = strchr(name, '/') ? NULL : getenv("PATH");
  while (rest && *rest) {
    int length = strcspn(rest, ":");
    snprintf(found, PATH_MAX, "%.*s/%s", length, rest, name);
    if (!access(found, X_OK)) return found;
    rest += length + (rest[length] == ':');
  }
  return name;
}

static size_t count(char *const argv[]) {
  size_t length = 0;
  while (argv[length]) length++;
  return length;
}

/* Fills `wrapped` on the caller's stack: malloc is not safe between vfork and exec. */
static char **wrap(char **wrapped, const char *path, char *const argv[]) {
  wrapped[0] = launcher;
  wrapped[1] = "-0";
  wrapped[2] = argv[0] ? argv[0] : (char *)path;
  wrapped[3] = (char *)path;
  wrapped[4] = NULL;
  if (argv[0]) memcpy(wrapped + 4, argv + 1, count(argv) * sizeof *argv);
  return wrapped;
}

int execve(const char *path, char *const argv[], char *const envp[]) {
  char *wrapped[count(argv) + 5];
  if (!needs_emulator(path)) return real_execve(path, argv, envp);
  return real_execve(launcher, wrap(wrapped, path, argv), envp);
}

int execvpe(const char *name, char *const argv[], char *const envp[]) {
  char found[PATH_MAX];
  const char *path = on_path(name, found);
  return needs_emulator(path) ? execve(path, argv, envp) : real_execvpe(name, argv, envp);
}

int execv(const char *path, char *const argv[]) { return execve(path, argv, environ); }

int execvp(const char *name, char *const argv[]) { return execvpe(name, argv, environ); }

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
  char *wrapped[count(argv) + 5];
  if (!needs_emulator(path)) return real_spawn(pid, path, actions, attributes, argv, envp);
  return real_spawn(pid, launcher, actions, attributes, wrap(wrapped, path, argv), envp);
}

int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
  char found[PATH_MAX];
  const char *path = on_path(name, found);
  if (!needs_emulator(path)) return real_spawnp(pid, name, actions, attributes, argv, envp);
  return posix_spawn(pid, path, actions, attributes, argv, envp);
}
