# From the repository's root: docker build --file server/deploy/Dockerfile --tag mner:0.1.0 .

FROM python:3.12-slim-bookworm AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*
RUN python -m venv /opt/mner
ENV PATH=/opt/mner/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source

# PyTorch's index of CPU builds saves gigabytes of CUDA libraries, which this image cannot use.
ARG TORCH_INDEX_URL
COPY constraints.txt ./
RUN pip install --constraint constraints.txt ${TORCH_INDEX_URL:+--index-url "$TORCH_INDEX_URL"} torch

COPY pyproject.toml setup.py CMakeLists.txt README.md LICENSE NOTICE ./
COPY csrc csrc
COPY mner mner
COPY server/mner_server server/mner_server
RUN MNER_CUDA=OFF pip install --constraint constraints.txt .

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
