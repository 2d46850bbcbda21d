# Three nodes behind a round-robin balancer, on http://127.0.0.1:7370. See docs/deployment.md.

x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 20s
  # Your model's key, and any other setting.
  env_file: .env
  environment:
    PERDURE_TOKEN: ${PERDURE_TOKEN:?Put PERDURE_TOKEN in .env}
    PERDURE_DATABASE_URL: postgres://perdure:${DATABASE_PASSWORD:?Put DATABASE_PASSWORD in .env}@postgres/perdure
    PERDURE_BLOB_URL: s3://perdure/blobs
    # Never `auto`: a command outside a sandbox could read the node's secrets.
    PERDURE_SANDBOX: bubblewrap
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ACCESS_KEY_ID: perdure
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?Put S3_SECRET in .env}
  # Docker's default profiles forbid the namespaces and mounts that bubblewrap makes.
  # Ubuntu 24.04 and later deny them to an unconfined process too. There, run this on the host,
  # and put APPARMOR_PROFILE=perdure-bwrap in .env:
  #   echo 'abi <abi/4.0>, profile perdure-bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/perdure-bwrap
  #   sudo apparmor_parser -r /etc/apparmor.d/perdure-bwrap
  security_opt: [seccomp=unconfined, "apparmor=${APPARMOR_PROFILE:-unconfined}", systempaths=unconfined]
  depends_on:
    postgres: { condition: service_healthy }
    s3: { condition: service_healthy }

services:
  node-1: { <<: *node, volumes: ["home-1:/var/lib/perdure"] }
  node-2: { <<: *node, volumes: ["home-2:/var/lib/perdure"] }
  node-3: { <<: *node, volumes: ["home-3:/var/lib/perdure"] }

  balancer:
    image: caddy:2
    restart: unless-stopped
    ports: ["127.0.0.1:7370:7370"]
    configs: [{ source: balancer, target: /etc/caddy/Caddyfile }]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: perdure
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: { test: pg_isready -h 127.0.0.1 -U perdure, interval: 2s, retries: 30 }

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # The master, filer and volume ports don't check who is calling, so they stay on loopback.
    command: server -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -master.telemetry=false
    environment:
      AWS_ACCESS_KEY_ID: perdure
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET}
    volumes: ["blobs:/data"]
    healthcheck:
      test: >-
        echo s3.bucket.list | weed shell | grep -q perdure ||
        { echo s3.bucket.create -name perdure | weed shell; false; }
      interval: 5s
      retries: 30

configs:
  balancer:
    content: |
      :7370 {
        reverse_proxy node-1:7370 node-2:7370 node-3:7370 {
          lb_policy round_robin
          lb_try_duration 5s
          health_uri /readyz
          health_interval 1s
        }
      }

volumes:
  home-1:
  home-2:
  home-3:
  database:
  blobs:
