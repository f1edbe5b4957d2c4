---
argument_specs:
  main:
    short_description: Serve a model
    description:
      - Runs an OpenAI-compatible server as the unit C(gpufleet-model-server), in a Podman container that
        gets all the GPUs by CDI. It installs Podman where that is missing, and needs a running driver.
      - Servers restart one at a time. One that does not answer goes back to its previous settings, and
        no other is restarted.
    options:
      model_server_enabled:
        description: Whether the role does anything. A server that is already installed goes on running.
        type: bool
        default: true
      model_server_model:
        description: A Hugging Face repository, or a path in O(model_server_cache_dir). vLLM needs one.
        type: str
      model_server_image:
        description: The engine, with its registry. It is pulled only where the node lacks it, so give a tag that does not move.
        type: str
        default: docker.io/vllm/vllm-openai:v0.34.0
      model_server_arguments:
        description: The engine's arguments. C({model}), C({host}), C({port}) and C({gpus}) are filled in.
        type: list
        elements: str
        default: ["{model}", "--host={host}", "--port={port}", "--tensor-parallel-size={gpus}"]
      model_server_extra_arguments:
        description: Further arguments, which reach the engine as they are. Mark one that has two opening braces as C(!unsafe).
        type: list
        elements: str
        default: []
      model_server_podman_options:
        description: Further options of C(podman run), such as a volume.
        type: list
        elements: str
        default: [--pids-limit=65536]
      model_server_cache_dir:
        description:
          - The folder for downloaded models. The container has it at the same path.
          - The engine starts only once its mounts are up.
        type: str
        default: /var/cache/model-server
      model_server_address:
        description:
          - Where the engine listens, on the node's own network.
          - Unset, it is V(127.0.0.1) without a key. With one it is C(fleet_private_ip), or else V(0.0.0.0).
          - Any but a loopback address needs O(model_server_api_key).
        type: str
      model_server_port:
        description: The port that the engine listens on.
        type: int
        default: 8000
      model_server_api_key:
        description: What clients send as a bearer token, at least 8 characters. vLLM is made to ask for it on every path.
        type: str
        no_log: true
      model_server_api_key_variable:
        description: The environment variable from which the engine reads its key. With the default, the engine is taken for vLLM.
        type: str
        default: VLLM_API_KEY
      model_server_hf_token:
        description: A Hugging Face token of at least 8 characters, for gated and private models.
        type: str
        no_log: true
      model_server_environment:
        description: Further environment variables. They are kept with the key, where only root can read them.
        type: raw
        default: {}
      model_server_health_path:
        description: The path that gives 200 once the model is loaded. Only vLLM is sent the key.
        type: str
        default: /health
      model_server_timeout:
        description: Seconds that the engine may take to download and load the model.
        type: int
        default: 1800
