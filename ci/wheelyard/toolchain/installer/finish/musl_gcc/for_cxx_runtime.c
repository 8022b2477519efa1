/* libstdc++ was compiled to look inside glibc's locales. This one has that shape, and its empty
 * start is also musl's "C" locale. As on Alpine, C++ has no other. */
#include <string.h>

const unsigned short **__ctype_b_loc(void);
const int **__ctype_tolower_loc(void), **__ctype_toupper_loc(void);

static struct {
  const void *categories[13];
  const unsigned short *classes;
  const int *to_lower, *to_upper;
  const char *names[13];
} classic;

void *__newlocale(int categories, const char *name, void *base) {
  if (strcmp(name, "C") && strcmp(name, "POSIX")) return NULL;
  classic.classes = *__ctype_b_loc();
  classic.to_lower = *__ctype_tolower_loc();
  classic.to_upper = *__ctype_toupper_loc();
  return &classic;
}

void *__duplocale(void *locale) { return locale; }

void __freelocale(void *locale) {}

/* glibc's strerror_r returns the text, and musl's a number. musl's texts are constants. */
char *__glibc_strerror_r(int number, char *buffer, size_t length) { return strerror(number); }
