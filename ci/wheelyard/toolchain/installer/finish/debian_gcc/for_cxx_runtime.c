/* What Debian's static libstdc++ takes from a glibc newer than the floor (2.FLOOR). */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#if FLOOR < 32
/* "There may be other threads" is always safe. */
char __libc_single_threaded = 0;
#endif

static int fill_at_random(void *buffer, size_t length) {
  int file = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
  if (file < 0) return -1;
  ssize_t filled = read(file, buffer, length);
  close(file);
  return filled == (ssize_t)length ? 0 : -1;
}

#if FLOOR < 25
__attribute__((weak)) int getentropy(void *buffer, size_t length) {
  return fill_at_random(buffer, length);
}
#endif

#if FLOOR < 36
__attribute__((weak)) unsigned arc4random(void) {
  unsigned value;
  if (fill_at_random(&value, sizeof value)) abort();
  return value;
}
#endif
