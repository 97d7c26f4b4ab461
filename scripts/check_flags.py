"""Parses every profile's GPU command line with the official vLLM, which needs no GPU for that.

It also checks that the batch route hands on our limit on repeats, which is not among that route's own fields.
"""

import json
import os
import subprocess
import sys

from ocr_worker.engine.hardware import Gpu
from ocr_worker.engine.install import install_engine
from ocr_worker.engine.launch import Launch
from ocr_worker.profiles.choice import Model, all_profiles
from ocr_worker.reading.requests import FIRST_TRY_REPEAT_LIMIT
from ocr_worker.settings import Settings

PARSE = """
import json, sys, vllm
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.entrypoints.openai.chat_completion.protocol import BatchChatCompletionRequest
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser, serve = FlexibleArgumentParser(), ServeSubcommand()
serve.subparser_init(parser.add_subparsers(dest="subparser"))
for command in json.loads(sys.argv[1]):
    serve.validate(parser.parse_args(command))
    print("vLLM", vllm.__version__, "accepts:", *command)

messages = [{"role": "user", "content": "text"}]
batch = BatchChatCompletionRequest(messages=[messages], **json.loads(sys.argv[2]))
limit = batch.to_chat_completion_request(messages).to_sampling_params(8, {}).repetition_detection
assert limit, "the batch route drops repetition_detection"
print("Its batch route hands on", limit)
"""

if __name__ == "__main__":
    gpus = (Gpu("any", 24_000),) * 2
    variants = (
        Settings(),
        Settings(quantization="fp8", enforce_eager=True, tensor_parallel_size=2, api_server_count=4),
        Settings(data_parallel_size=2),
    )
    launches = [
        Launch(settings, Model("name", "org/model", each), gpus, 4)
        for each in all_profiles().values()
        for settings in variants
    ]
    commands = json.dumps([launch.command(8080)[1:] for launch in launches])
    environment = os.environ | launches[0].environment() | {"VLLM_TARGET_DEVICE": "cpu"}
    python, limit = install_engine(gpu=True).with_name("python"), json.dumps(FIRST_TRY_REPEAT_LIMIT)
    sys.exit(subprocess.run([python, "-c", PARSE, commands, limit], env=environment).returncode)
