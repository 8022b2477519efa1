/* What glibc's newer headers call, where the floor (2.FLOOR) has it under another name. */
#include <stdarg.h>

#if FLOOR < 28
int fcntl(int, int, ...);

int fcntl64(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  return fcntl(file, command, argument);
}
#endif
