#include "tallyset.h"

static Py_ssize_t runs(const char *text, int (*accepts)(int)) {
    Py_ssize_t found = 0;
    for (int inside = 0; *text; text++) {
        int accepted = accepts((unsigned char)*text);
        found += accepted && !inside;
        inside = accepted;
    }
    return found;
}

static TallysetApi api = {runs};

static int is_digit(int character) { return character >= '0' && character <= '9'; }

static PyObject *numbers(PyObject *module, PyObject *text) {
    const char *bytes = PyUnicode_AsUTF8(text);
    return bytes ? PyLong_FromSsize_t(runs(bytes, is_digit)) : NULL;
}

static int add_api(PyObject *module) {
    PyObject *capsule = PyCapsule_New(&api, TALLYSET_API, NULL);
    int status = PyModule_AddObjectRef(module, "api", capsule);
    Py_XDECREF(capsule);
    return status;
}

static PyMethodDef methods[] = {{"numbers", numbers, METH_O, "Counts the numbers."}, {NULL}};
static PyModuleDef_Slot slots[] = {{Py_mod_exec, add_api}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods, slots};

PyMODINIT_FUNC PyInit__core(void) { return PyModuleDef_Init(&definition); }
