# docs/clusters.md describes the profiles.
name: parpm

x-image: &image
  image: parpm
  build:
    context: ..
    dockerfile: docker/Dockerfile
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-dask: &dask
  <<: *image
  profiles: [cluster]
  networks: [cluster]
  environment:
    PARPM_HEALTH_URL: http://127.0.0.1:8787/health

services:
  daemon:
    <<: *image
    profiles: [daemon]
    network_mode: none
    restart: unless-stopped
    volumes:
      - cache:/var/cache/parpm
      - ${PARPM_WORK:-.}:/work

  # Whoever reaches the scheduler can run code on the workers, so it has no published port and no route out.
  scheduler:
    <<: *dask
    restart: unless-stopped
    command: [dask, scheduler, --host=scheduler, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:8787"]

  # Dask picks the address that faces the scheduler. Each thread runs one LLVM process.
  worker:
    <<: *dask
    restart: unless-stopped
    command: [dask, worker, "tcp://scheduler:8786", --nthreads=2, --no-dashboard, "--dashboard-address=127.0.0.1:8787"]
    deploy:
      replicas: 2
    depends_on:
      scheduler:
        condition: service_healthy

  client:
    <<: *image
    profiles: [client]
    networks: [cluster]
    environment:
      PARPM_SCHEDULER: tcp://scheduler:8786
    healthcheck:
      disable: true
    volumes:
      - ${PARPM_WORK:-.}:/work
    command: [parpm, --help]

networks:
  cluster:
    internal: true

volumes:
  cache:
