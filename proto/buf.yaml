version: v2
lint:
  use:
    - STANDARD
    - COMMENT_ENUM
    - COMMENT_MESSAGE
    - COMMENT_RPC
    - COMMENT_SERVICE
breaking:
  use:
    - WIRE_JSON
  ignore:
    # Private to an agent and the runner that is installed beside it.
    - gpugate/runner
