# Set POSTGRES_PASSWORD and SCENEWISE_API_KEYS, in the environment or in a .env file beside this one.
name: scenewise

services:
  nginx:
    image: nginxinc/nginx-unprivileged:1.28-alpine
    restart: unless-stopped
    ports: ["${SCENEWISE_LISTEN:-127.0.0.1:8000}:8080"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]

  replica:
    deploy: { replicas: 2 }
    build: { context: .., target: cpu }
    restart: unless-stopped
    stop_grace_period: 40s
    environment:
      SCENEWISE_API_KEYS: ${SCENEWISE_API_KEYS:?make one with openssl rand -hex 24}
      SCENEWISE_DATABASE_URL: postgresql://scenewise@postgres/scenewise
      PGPASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
      SCENEWISE_REDIS_URL: redis://redis
    depends_on:
      postgres: { condition: service_healthy }

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    shm_size: 1gb
    environment:
      POSTGRES_USER: scenewise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, scenewise]
      interval: 5s

volumes:
  postgres:
