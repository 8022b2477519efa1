"""A library and two modules, which must share one C++ runtime."""
