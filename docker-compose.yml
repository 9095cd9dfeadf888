name: diabetes

x-project: &project
  build: .
  user: "1000:1000"
  init: true

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password; see docs/server.md}
      POSTGRES_DB: mlflow
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
      interval: 5s
      retries: 20

  # Built from the same pins as the clients: a store and its clients need one MLflow version.
  mlflow:
    <<: *project
    restart: unless-stopped
    command:
      - mlflow
      - server
      - --workers=2
      - --serve-artifacts
      # Behind a proxy, MLflow refuses both the proxy's name and the pages that it serves.
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*,${PROXY_HOST:-localhost}
      - --cors-allowed-origins=https://${PROXY_HOST:-localhost}
    environment:
      MLFLOW_HOST: 0.0.0.0
      MLFLOW_PORT: "5000"
      MLFLOW_BACKEND_STORE_URI: postgresql://mlflow:${POSTGRES_PASSWORD:?}@postgres/mlflow
      MLFLOW_ARTIFACTS_DESTINATION: /artifacts
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_ENABLE_AI_GATEWAY: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
    ports:
      - 127.0.0.1:5000:5000
    volumes:
      - artifacts:/artifacts
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import os, urllib.request as u; u.urlopen(f"http://127.0.0.1:{os.environ['MLFLOW_PORT']}/health")
      interval: 5s
      retries: 30

  train:
    <<: *project
    entrypoint: [python, -m, diabetes.train]
    command: [sampler=smote_enn, model=gb]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
    volumes:
      - work:/home/researcher/work # results that could not be logged outlive the container
    depends_on:
      mlflow:
        condition: service_healthy

  scheduler:
    <<: *project
    profiles: [dask]
    command: [dask, scheduler, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:0"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786))"]
      interval: 5s
      retries: 20

  worker:
    <<: *project
    profiles: [dask]
    command:
      - dask
      - worker
      - tcp://scheduler:8786
      - --nthreads=1
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    deploy:
      replicas: 2
    depends_on:
      scheduler:
        condition: service_healthy

volumes:
  database:
  artifacts:
  work:
