# From the repository's root: docker build --file server/deploy/Dockerfile --tag mner:0.1.0 .

FROM python:3.12-slim-bookworm AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*
RUN python -m venv --without-pip /opt/mner
ENV PIP_PYTHON=/opt/mner/bin/python PIP_NO_CACHE_DIR=1
WORKDIR /source

# Compiled to bytecode now, since the container's file system may be read-only.
COPY constraints.txt requirements-slim.txt ./
RUN pip install --no-deps --requirement requirements-slim.txt

# Only for a model that the native engine cannot run.
ARG TORCH_INDEX_URL
RUN if [ -n "$TORCH_INDEX_URL" ]; then \
      pip install --constraint constraints.txt --index-url "$TORCH_INDEX_URL" torch; \
    fi

COPY pyproject.toml setup.py CMakeLists.txt README.md LICENSE NOTICE ./
COPY csrc csrc
COPY mner mner
COPY server/mner_server server/mner_server
RUN MNER_CUDA=OFF pip install --no-deps .

FROM python:3.12-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 mner
COPY --from=build /opt/mner /opt/mner
ENV PATH=/opt/mner/bin:$PATH
USER 10001
EXPOSE 50051 50052 9464
ENTRYPOINT ["mner"]
CMD ["serve", "--host=0.0.0.0", "--health-port=50052", "--metrics-port=9464", "--log-format=json", \
     "--tls-cert=/etc/mner/tls.crt", "--tls-key=/etc/mner/tls.key", "--token-file=/etc/mner/token"]
