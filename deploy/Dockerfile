# From the top of the repository: docker build -f deploy/Dockerfile -t lorebus .
FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=cluster,learn,otlp,semantic,web
WORKDIR /src
COPY . .
RUN python -m venv /opt/lorebus && /opt/lorebus/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/lorebus /opt/lorebus
RUN useradd --uid 1000 --home-dir /lore --create-home lorebus
# Mount a home at /lore. The embedding model is downloaded into its cache/.
ENV PATH=/opt/lorebus/bin:$PATH LOREBUS_HOME=/lore FASTEMBED_CACHE_PATH=/lore/cache
USER 1000
WORKDIR /lore
ENTRYPOINT ["lorebus"]
CMD ["--help"]
