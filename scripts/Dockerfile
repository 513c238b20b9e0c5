# An image for the nightly job, alone or on a Ray cluster. It has never been built. From the repository's root:
#   docker build -f scripts/Dockerfile -t registry.example.com/shelfcast:0.1.0 .
FROM python:3.11-slim-bookworm

# LightGBM needs OpenMP, and KubeRay's health probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 wget && rm -rf /var/lib/apt/lists/*

# Into the image's own Python: KubeRay starts Ray in a login shell, which would drop a virtual environment from PATH.
ARG EXTRAS="--extra s3 --extra sql --extra lakes --extra serve"
WORKDIR /opt/shelfcast
COPY pyproject.toml uv.lock README.md ./
RUN pip install --no-cache-dir uv \
    && uv export --quiet --frozen --no-dev --no-emit-project $EXTRAS --output-file requirements.txt \
    && uv pip install --system --no-cache --compile-bytecode --requirement requirements.txt
COPY engine engine
COPY hierarchy hierarchy
RUN uv pip install --system --no-cache --compile-bytecode --no-deps .

RUN useradd --create-home --uid 1000 shelfcast
USER 1000
WORKDIR /home/shelfcast
# The demo compiles the kernels, which every new container would otherwise do again.
ENV NUMBA_CACHE_DIR=/home/shelfcast/.cache/numba
RUN shelfcast demo --out /tmp/demo && rm -r /tmp/demo
CMD ["shelfcast", "--help"]
