# Add to compose.yaml to train on the host's NVIDIA GPUs. Needs the NVIDIA Container Toolkit.
services:
  scheduler:
    shm_size: 2gb  # NCCL passes tensors between processes through it
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: ${REBUT_GPUS:-1}
              capabilities: [gpu]
