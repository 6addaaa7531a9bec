# One image for workers and for `bernstein serve`. From the root of the checkout:
#
#   docker build -f deploy/Dockerfile -t bernstein .
#
# Gates run in it too, so add your project's toolchain in an image that starts `FROM bernstein`.
FROM node:22-bookworm-slim

RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git openssh-client python3 python3-venv tini \
 && rm -rf /var/lib/apt/lists/*

# npm packages, separated by spaces.
ARG AGENTS="@anthropic-ai/claude-code@2.1.358"
RUN if [ -n "$AGENTS" ]; then npm install --global --no-audit --no-fund $AGENTS && npm cache clean --force; fi

COPY . /opt/source
RUN python3 -m venv /opt/bernstein \
 && /opt/bernstein/bin/pip install --no-cache-dir -c /opt/source/constraints.txt '/opt/source[cluster,server]' \
 && ln -s /opt/bernstein/bin/bernstein /usr/local/bin/bernstein \
 && install -d -o 1000 -g 1000 /data

# The image's own user, `node`.
USER 1000:1000
ENV HOME=/data
WORKDIR /data
# Jobs leave orphans, and process 1 must reap them.
ENTRYPOINT ["tini", "--"]
CMD ["bernstein", "worker"]
