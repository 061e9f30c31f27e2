# The image that `./dev package` writes, for those who have a builder:
#   podman build -t berth .
#   docker build -f Containerfile -t berth .
ARG BASE=debian:13

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends git
WORKDIR /src
COPY . .
# Docker does not read .containerignore, and so may have copied the host's build folder.
RUN rm -rf build && COMPRESSION=1 ./dev package /dist
RUN mkdir /image /rootfs \
 && tar -xf /dist/*.oci.tar -C /image \
 && tar -xpzf "/image/$(jq -r '.[0].Layers[0]' /image/manifest.json)" -C /rootfs

FROM scratch
COPY --from=build /rootfs/ /
LABEL org.opencontainers.image.title=berth org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/berth"]
CMD ["run"]
