profiles:
  - id: generic-tp1
    tags: {llm_engine: vllm, precision: fp16, tp: '1'}
  - id: l40s-tp2
    tags: {llm_engine: tensorrt_llm, gpu: L40S, gpu_device: '26b9:10de', tp: '2', pp: '1'}
