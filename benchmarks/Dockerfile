# wheelyard's image in the manylinux layout, so that cibuildwheel gets the same compiler, flags
# and Pythons.
ARG OURS
FROM ${OURS}
ARG UV_INDEX_URL
COPY uv /usr/local/bin/
COPY compiler /usr/local/bin/gcc
WORKDIR /opt/wheelyard/toolchains
RUN for name in cc g++ c++; do ln -s gcc /usr/local/bin/$name; done \
 && ln -s "$PWD"/gcc-x86_64-* /opt/gcc \
 && for name in ar ranlib strip; do ln -s /opt/gcc/bin/*-gnu-$name /usr/local/bin/$name; done \
 && for name in ccache cmake ninja patchelf; do ln -s "$PWD"/tools-*/bin/$name /usr/local/bin/; done \
 && ln -s "$PWD"/tools-*/bin/pkg-config.bin /usr/local/bin/pkg-config \
 && mkdir /opt/python /opt/ccache \
 && for name in cc gcc c++ g++; do ln -s /usr/local/bin/ccache /opt/ccache/$name; done
RUN for prefix in python-*; do \
      abi=cp$(echo "$prefix" | cut -d- -f2 | tr -d .) \
      && ln -s "$PWD/$prefix" "/opt/python/$abi-$abi" \
      && uv pip install --compile-bytecode --python "$prefix/bin/python" pip build || exit; \
    done \
 && ln -s cp312-cp312 /opt/python/cp39-cp39 \
 && uv venv --python /opt/python/cp312-cp312/bin/python /opt/auditwheel \
 && uv pip install --compile-bytecode --python /opt/auditwheel auditwheel \
 && ln -s /opt/auditwheel/bin/auditwheel /usr/local/bin/
ENV AUDITWHEEL_PLAT=manylinux2014_x86_64
WORKDIR /
