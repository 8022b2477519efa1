#include <Python.h>

void solve(char *text);

static PyObject *run(PyObject *module, PyObject *unused) {
  char text[9];
  solve(text);
  return PyUnicode_FromStringAndSize(text, sizeof text);
}

static PyMethodDef methods[] = {{"run", run, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "solver", NULL, 0, methods};

PyMODINIT_FUNC PyInit_solver(void) { return PyModuleDef_Init(&definition); }
