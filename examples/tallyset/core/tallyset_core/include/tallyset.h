#include <Python.h>

#define TALLYSET_API "tallyset_core._core.api"

typedef struct {
    /* How many runs of characters the test accepts. */
    Py_ssize_t (*runs)(const char *text, int (*accepts)(int));
} TallysetApi;
