config_setting(
    name = "with_cuda",
    define_values = {"cuda": "1"},
)

# It runs during the build, so it is compiled for this machine whatever the target is.
cc_binary(
    name = "make_table",
    srcs = ["src/make_table.c"],
)

genrule(
    name = "table",
    outs = ["table.h"],
    cmd = "$(location :make_table) > $@",
    tools = [":make_table"],
)

genrule(
    name = "kernel",
    srcs = ["src/gpu.cu"],
    outs = ["gpu.pic.o"],
    cmd = "nvcc -arch=sm_80 -Xcompiler -fPIC -c $< -o $@",
    tags = ["manual"],
)

cc_binary(
    name = "_core.so",
    srcs = ["src/core.cc", "table.h"] + select({
        ":with_cuda": ["gpu.pic.o"],
        "//conditions:default": ["src/no_gpu.c"],
    }),
    linkopts = select({
        ":with_cuda": ["-lcudart_static", "-ldl", "-lrt", "-lpthread"],
        "//conditions:default": [],
    }),
    linkshared = True,
)

cc_test(
    name = "table_test",
    srcs = ["src/table_test.c", "table.h"],
)
