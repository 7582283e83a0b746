# Opens the hub of compose.yaml to the network, over TLS. tls/ holds cert.pem and key.pem, which
# user 10001 must be able to read.
#
#   echo "HUB_NAME=adaptms.example.org" >> .env
#   docker compose -f compose.yaml -f compose.tls.yaml up --build --detach
services:
  hub:
    command:
      [serve, --host, 0.0.0.0, --port, "8000", --scorers, "0",
       --allow-host, "${HUB_NAME:?put the name on the certificate in .env, as HUB_NAME},hub",
       --tls-cert, /tls/cert.pem, --tls-key, /tls/key.pem]
    ports: !override ["${ADAPTMS_PORT:-8000}:8000"]
    volumes: ["./tls:/tls:ro"]
