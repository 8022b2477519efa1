#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <ctype.h>

static PyObject *count_words(PyObject *module, PyObject *text) {
  const char *next = PyUnicode_AsUTF8(text);
  if (!next) return NULL;
  long words = 0;
  for (int in_word = 0; *next; next++) {
    int is_letter = !isspace((unsigned char)*next);
    words += is_letter && !in_word;
    in_word = is_letter;
  }
  return PyLong_FromLong(words);
}

static PyMethodDef methods[] = {{"count_words", count_words, METH_O, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tally._count", NULL, 0, methods};

PyMODINIT_FUNC PyInit__count(void) { return PyModuleDef_Init(&definition); }
