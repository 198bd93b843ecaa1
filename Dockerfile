FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/svmd \
    && /opt/svmd/bin/pip install --no-cache-dir -c constraints.txt ".[postgres,dask,onnx]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home svmd \
    && install -d -o svmd -g svmd /data /var/cache/svmd
COPY --from=build /opt/svmd /opt/svmd
ENV PATH=/opt/svmd/bin:$PATH NUMBA_CACHE_DIR=/var/cache/svmd
USER 10001
WORKDIR /data
# The cache is keyed by CPU: on another kind than the builder's, the first start compiles kernels for that one.
RUN python -c "from app.jobs.work import warm_up; warm_up()"
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=300s \
    CMD ["python", "-c", "from http.client import HTTPConnection as C; c = C('127.0.0.1', 8000); c.request('GET', '/health/ready'); exit(c.getresponse().status != 200)"]
CMD ["svmd", "serve", "--host", "0.0.0.0", "--port", "8000"]
