#include <Python.h>
#include <relay.h>

static PyObject *runtime_versions(PyObject *module, PyObject *unused) {
  int own = 0, transport = 0;
  relay_runtime_versions(&own, &transport);
  return Py_BuildValue("ii", own, transport);
}

static PyMethodDef methods[] = {{"runtime_versions", runtime_versions, METH_NOARGS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_relay", .m_methods = methods};

PyMODINIT_FUNC PyInit__relay(void) { return PyModuleDef_Init(&definition); }
