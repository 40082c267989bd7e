# Zero to JupyterHub 4.4.0, for 300 students. docs/server.md explains each step.
# Replace everything that says example.org, and put the client's secret in a file of its own.
hub:
  activeServerLimit: 320
  concurrentSpawnLimit: 64
  config:
    JupyterHub:
      authenticator_class: generic-oauth # the chart's default lets anyone in, with any password
      admin_access: false
    GenericOAuthenticator:
      client_id: decodelib
      oauth_callback_url: https://course.example.org/hub/oauth_callback
      authorize_url: https://login.example.org/authorize
      token_url: https://login.example.org/token
      userdata_url: https://login.example.org/userinfo
      scope: [openid, profile]
      username_claim: preferred_username
    Authenticator:
      allow_all: false
      allowed_users: [] # nobody can sign in until they are listed here

proxy:
  https:
    enabled: true
    hosts: [course.example.org]
    letsencrypt:
      contactEmail: instructor@example.org

singleuser:
  image:
    name: registry.example.org/decodelib
    tag: "1"
  cmd: [decodelib, hub, /home/jovyan/lessons, --]
  defaultUrl: /lab/tree/00_start_here.ipynb
  extraEnv:
    DECODELIB_MODELS: /srv/decodelib/models
  cpu:
    guarantee: 0.25
    limit: 1 # a kernel has one thread
  memory:
    guarantee: 1G # the core lessons; raise it to 3G for the others
    limit: 4G
  storage:
    capacity: 1Gi
    extraVolumes:
      - name: models
        persistentVolumeClaim:
          claimName: decodelib-models
          readOnly: true
    extraVolumeMounts:
      - name: models
        mountPath: /srv/decodelib/models
        readOnly: true

# `decodelib hub` stops an idle kernel after half an hour. This stops the whole server.
cull:
  enabled: true
  timeout: 3600
  every: 300
  maxAge: 28800
