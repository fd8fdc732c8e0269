# The CUDA libraries come as wheels, pinned in requirements.lock; the base adds the driver's hooks.
FROM nvidia/cuda:13.0.1-base-ubuntu24.04

# Ubuntu keeps only each package's latest version.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/venv \
    && install -d -m 1777 /cache /out
ENV PATH=/opt/venv/bin:$PATH

COPY docker/requirements.lock /opt/requirements.lock
RUN pip install --no-cache-dir --no-deps --requirement /opt/requirements.lock

WORKDIR /opt/rapidsrec
COPY pyproject.toml README.md ./
COPY kernels kernels
COPY rapidsrec rapidsrec
COPY bench /opt/bench/bench
RUN pip install --no-cache-dir --no-deps . && pip check

# USER names the account for libraries that look it up, whatever id the container is given.
ENV HOME=/cache \
    USER=rapidsrec \
    NUMBA_CACHE_DIR=/cache/numba \
    TRITON_CACHE_DIR=/cache/triton \
    CUPY_CACHE_DIR=/cache/cupy \
    CUDA_CACHE_PATH=/cache/cuda \
    PYTHONPATH=/opt/bench
USER 1000:1000
WORKDIR /out
ENTRYPOINT ["rapidsrec"]
CMD ["doctor"]
