# A coordinator, Prometheus and Grafana on one host. docs/monitoring.md says how to start it.
name: gpugate

services:
  coordinator:
    build: {context: .., dockerfile: helm/Containerfile, target: coordinator}
    # The owner of the credentials, which nobody else may read.
    user: ${GPUGATE_USER:?set it to UID:GID, as in docs/monitoring.md}
    command:
      - --listen=0.0.0.0:7420
      - --metrics-listen=0.0.0.0:7421
      - --state-dir=/gpugate/state
      - --tls-cert=/gpugate/credentials/server.crt
      - --tls-key=/gpugate/credentials/server.key
      - --tokens=/gpugate/credentials/tokens
      - --schedules=/etc/gpugate/schedules.yaml
    ports: ["7420:7420"]
    volumes:
      - ${GPUGATE_HOME:?set it to the folder that holds credentials/}:/gpugate
      - ./compose/schedules.yaml:/etc/gpugate/schedules.yaml:ro
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    environment:
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/gpugate/dashboards/fleet.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/gpugate.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/gpugate.yaml:ro
      - .:/etc/gpugate/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  prometheus:
  grafana:
