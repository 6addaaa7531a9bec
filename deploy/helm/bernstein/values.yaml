# Built from deploy/Dockerfile and pushed by you. No image is published.
image: ""
imagePullSecrets: []

cluster:
  # Temporal, as HOST:PORT. Empty starts its development server, which is for trials.
  address: ""
  # A repository that all can push to. Empty starts a git daemon, which is for trials too.
  gitRemote: ""
  namespace: default
  pool: bernstein
  tls: false
  tlsServerName: ""
  # A Secret with tls.crt, tls.key and ca.crt, for mutual TLS.
  tlsSecret: ""
  # A Secret with the key `api-key`.
  apiKeySecret: ""
  # A Secret with the key `git-credentials`, in the format of git's `store` helper.
  gitSecret: ""

worker:
  replicas: 2
  slots: 2
  # Empty offers every agent in the image.
  agents: []
  # How long jobs have to finish when a pod is told to stop.
  drainSeconds: 300
  # A Secret whose keys become variables, such as ANTHROPIC_API_KEY. Only workers get it.
  keysSecret: ""
  resources:
    requests: {cpu: "1", memory: 2Gi}
  nodeSelector: {}
  tolerations: []

# `bernstein serve`, as the coordinator. Work lands in its clone, on its volume.
server:
  enabled: false
  repository: ""
  # A Secret with the key `token`, for its admin.
  tokenSecret: ""
  # Further names that clients reach it by.
  hosts: []
  maxAgents: 4
  committer: {name: Bernstein, email: bernstein@example.invalid}
  storage: 10Gi
  resources:
    requests: {cpu: 500m, memory: 1Gi}

trial:
  temporalImage: temporalio/temporal:1.7.0
  storage: 5Gi
