// Takes the place of the header in which libstdc++ describes glibc.
#ifndef _GLIBCXX_OS_DEFINES
#define _GLIBCXX_OS_DEFINES 1

#include <features.h>

#undef _GLIBCXX_HAVE_GETS
#define _GLIBCXX_NO_OBSOLETE_ISINF_ISNAN_DYNAMIC 1
#define _GLIBCXX_GTHREAD_USE_WEAK 0
#define _GLIBCXX_MAY_HAVE___CXA_THREAD_ATEXIT_IMPL 1

typedef struct __locale_struct *__locale_t;

// The character classes, as bits in the table that musl keeps for glibc's programs.
enum {
  _ISupper = 0x100, _ISlower = 0x200, _ISalpha = 0x400, _ISdigit = 0x800,
  _ISxdigit = 0x1000, _ISspace = 0x2000, _ISprint = 0x4000, _ISgraph = 0x8000,
  _ISblank = 0x1, _IScntrl = 0x2, _ISpunct = 0x4, _ISalnum = 0x8
};

#endif
