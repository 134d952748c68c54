# What the deployment needs of the public NATS, Redis and PostgreSQL images, for `scripts/with-podman`.
ARG BASE_IMAGE

FROM ${BASE_IMAGE} AS programs
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    nats-server wget redis-server postgresql

FROM programs AS nats
ENTRYPOINT ["nats-server"]

FROM programs AS redis
CMD ["redis-server"]

FROM programs AS postgres
ENV PATH=/usr/lib/postgresql/15/bin:/usr/sbin:/usr/bin PGDATA=/var/lib/postgresql/data
COPY postgres-entrypoint /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/postgres-entrypoint"]
CMD ["postgres"]
