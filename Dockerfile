FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /out

FROM debian:bookworm-slim
COPY --from=build /out/bin/ridgeline /usr/local/bin/ridgeline
USER 65532:65532
WORKDIR /profiles
ENTRYPOINT ["ridgeline"]
CMD ["serve", "--root", "/profiles"]
