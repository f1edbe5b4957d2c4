breaking_changes:
  - >-
    model_server - with ``model_server_api_key``, vLLM now asks for the key on every path, ``/health`` and ``/metrics``
    included. Before you run ``site``, which restarts such servers one at a time, give the key to Prometheus and to your
    load balancer's health check, or make that a check by TCP.
security_fixes:
  - model_server - ``/invocations`` and other paths of vLLM ran the model without the key.
  - >-
    shared_storage - rpcbind no longer listens on every address. It runs only for NFS 3, on loopback and the address that
    faces the server. A node that serves NFS keeps it as it was.
  - Any user of a node could hold the locks in ``/run``, and so stop its health check or a change to Slurm.
  - monitoring - any user of Prometheus' host could hold up the writing of its targets.
