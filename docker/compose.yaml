# `make docker-run DATA=DIR` and `make docker-bench` set DATA, OUT and HOST_IDS.
name: rapidsrec

services:
  rapidsrec: &common
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: rapidsrec:local
    pull_policy: never
    platform: linux/amd64
    user: ${HOST_IDS:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - type: bind
        source: ${DATA:?set DATA to the folder with your files}
        target: /data
        read_only: true
        bind: { create_host_path: false }
      - type: bind
        source: ${OUT:?set OUT to a folder for the results}
        target: /out
        bind: { create_host_path: false }
      - kernels:/cache
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

  bench:
    <<: *common
    entrypoint: [python, -m, bench]
    command: [--out, /out/bench]

  # `make docker-serve MODEL=DIR`. Without a token, the server refuses to start.
  serve:
    <<: *common
    command: [serve, /data, --host, 0.0.0.0]
    environment:
      RAPIDSREC_TOKEN: ${RAPIDSREC_TOKEN:-}
    ports: ["127.0.0.1:8000:8000"]

volumes:
  kernels:
