FROM python:3.15-slim
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
COPY . /project
RUN pip install --no-cache-dir -c /project/constraints.txt "/project[server,dask]" \
    && useradd --create-home --uid 1000 researcher \
    && install -d -o researcher /artifacts /home/researcher/work
USER researcher
WORKDIR /home/researcher/work
ENV MLFLOW_DISABLE_TELEMETRY=true
