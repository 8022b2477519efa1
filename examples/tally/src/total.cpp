#include <Python.h>

#include "parser.hpp"

static Parser parse;

static PyObject *total(PyObject *, PyObject *words) {
  long sum = 0;
  for (Py_ssize_t n = 0; n < PyTuple_GET_SIZE(words); n++) {
    const char *word = PyUnicode_AsUTF8(PyTuple_GET_ITEM(words, n));
    if (!word) return nullptr;
    try {
      sum += parse(word);
    } catch (const NotANumber &error) {
      return PyErr_Format(PyExc_ValueError, "%s", error.what());
    }
  }
  return PyLong_FromLong(sum);
}

static PyMethodDef methods[] = {{"total", total, METH_VARARGS, nullptr}, {nullptr}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tally._total", nullptr, 0, methods};

PyMODINIT_FUNC PyInit__total() {
  PyObject *other = PyImport_ImportModule("tally._parse");
  PyObject *capsule = other ? PyObject_GetAttrString(other, "parser") : nullptr;
  parse = capsule ? reinterpret_cast<Parser>(PyCapsule_GetPointer(capsule, "parser")) : nullptr;
  Py_XDECREF(capsule);
  Py_XDECREF(other);
  return parse ? PyModule_Create(&definition) : nullptr;
}
