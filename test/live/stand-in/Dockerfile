FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends curl && rm -rf /var/lib/apt/lists/*
COPY step /opt/resource/check
COPY step /opt/resource/in
COPY step /opt/resource/out
