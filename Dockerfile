# scripts/image/base.json records what this image holds. After a change, run `make record-base`.
ARG BASE_IMAGE=vllm/vllm-openai:v0.34.0
FROM $BASE_IMAGE

ARG MODEL=zai-org/GLM-OCR
ARG MODEL_REVISION=ca5d8b3e287e52589e37c28385d9655ee4372f9d
ARG LAYOUT_REVISION=f6f3f2b438702c53e94cfd535c2ea05aafb7985f
# The second reader. Each is a repository, or a folder in the base image. checks/witness/weights.py pins the defaults,
# and fetches both their ONNX files and their files for torch.
ARG LINE_MODEL=PaddlePaddle/PP-OCRv6_small_det_onnx
ARG NUMBER_MODEL=PaddlePaddle/PP-OCRv6_small_rec_onnx

# Tesseract finds which way is up in scripts that the second reader lacks. The fonts draw PDFs that embed none.
# Ubuntu drops old versions, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends tesseract-ocr tesseract-ocr-osd \
        fonts-noto-cjk fonts-liberation fonts-crosextra-carlito fonts-crosextra-caladea fonts-dejavu-core \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY requirements.txt scripts/image/venv.sh ./
RUN UV_NO_CACHE=1 sh venv.sh /opt/worker requirements.txt

# Only what the download needs, so that a change to the code does not fetch the weights again.
COPY ocr_worker/engine/weights.py /opt/weights.py
RUN /opt/worker/bin/python /opt/weights.py "$MODEL" "$MODEL_REVISION" /models \
    && /opt/worker/bin/python /opt/weights.py PaddlePaddle/PP-DocLayoutV3_safetensors "$LAYOUT_REVISION" /models

COPY handler.py image_input.py vllm_command.py config.yaml test_input.json ./
COPY ocr_worker ocr_worker
ENV LINE_MODEL=$LINE_MODEL NUMBER_MODEL=$NUMBER_MODEL
# The build fails unless the second reader reads a line of known text.
RUN /opt/worker/bin/python -m compileall -q . && /opt/worker/bin/python -m ocr_worker.checks.witness.weights /models

ENV PYTHONUNBUFFERED=1 VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 HTTP_HOST=0.0.0.0
EXPOSE 8000
ENTRYPOINT ["/opt/worker/bin/python", "handler.py"]
CMD []
