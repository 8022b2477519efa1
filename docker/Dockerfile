# The same locked toolchains as the host runner's, in an image. `wheelyard image build` puts the
# locks for the chosen Pythons and architectures into the context. Each kind has its own stage, so
# that adding a Python does not install the compilers again.
ARG BASE_IMAGE

FROM ${BASE_IMAGE} AS base
# git is for version tools such as setuptools-scm. No compiler or header comes from the base.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git patch xz-utils \
 && rm -rf /var/lib/apt/lists/*

FROM base AS installer
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
# The caller's certificates, proxies and mirrors. They stay in this stage.
COPY network/ /network/
ARG REQUIREMENTS
RUN . /network/env && python3 -m venv /installer \
 && /installer/bin/pip install --no-cache-dir ${REQUIREMENTS}
COPY install-locks /installer/
COPY installer/ /installer/installer/

FROM installer AS tools
COPY tools/ /locks/
RUN sh /installer/install-locks

FROM installer AS compilers
COPY compilers/ /locks/
RUN sh /installer/install-locks

FROM installer AS pythons
COPY pythons/ /locks/
RUN sh /installer/install-locks

FROM base
COPY --from=tools /opt/wheelyard/ /opt/wheelyard/
COPY --from=compilers /opt/wheelyard/ /opt/wheelyard/
COPY --from=pythons /opt/wheelyard/ /opt/wheelyard/
ARG COMPONENTS
LABEL wheelyard.components="${COMPONENTS}"
