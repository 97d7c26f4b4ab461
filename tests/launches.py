"""How vLLM would be started, with given settings and GPUs."""

from ocr_worker.engine.hardware import Gpu
from ocr_worker.engine.launch import Launch
from ocr_worker.profiles.choice import choose_model
from tests.rig import load_settings

L4 = Gpu("NVIDIA L4", 23034)


def launch(gpus=(L4,), layout=4, **environment):
    settings = load_settings(environment)
    return Launch(settings, choose_model(settings, has_gpu=bool(gpus)), gpus, layout)


def flag(command, name):
    return command[len(command) - command[::-1].index(name)] if name in command else None
