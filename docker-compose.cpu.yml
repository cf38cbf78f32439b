# Triton without a GPU: docker compose -f docker-compose.yml -f docker-compose.cpu.yml up
services:
  export:
    command: [screening, export, /srv/models, --target, cpu]
  triton:
    deploy: !reset null
