# shellcheck shell=bash
# The stand-in for AWS. Needs processes.sh.

# Starts it on loopback and points every AWS client at it.
start_ministack() {
  local port
  port=$(free_port)
  export AWS_ENDPOINT_URL=http://127.0.0.1:$port
  start ministack env BIND_HOST=127.0.0.1 GATEWAY_PORT="$port" LOG_LEVEL=WARNING TMPDIR="${scratch:?}" \
    IOT_MTLS_ENABLED=0 SFTP_ENABLED=0 DOCKER_HOST=unix:///nonexistent .tools/test/bin/ministack
  await_url ministack "$AWS_ENDPOINT_URL/_ministack/health"
}
