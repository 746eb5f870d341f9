"""Runs one Jupyter kernel. Usage: python -m sandlot_interpreter.kernel_main LANGUAGE FOLDER"""

import sys

from ipykernel.kernelapp import IPKernelApp
from traitlets.config import Config

from .bash_kernel import BashKernel
from .node_kernel import JavaScriptKernel, TypeScriptKernel
from .python_kernel import PythonKernel

KERNELS = {
    "python": PythonKernel,
    "javascript": JavaScriptKernel,
    "typescript": TypeScriptKernel,
    "bash": BashKernel,
}


def run(language: str, folder: str) -> None:
    config = Config()
    config.Session.key = b""
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "NoColor"
    config.PlainTextFormatter.max_seq_length = 0
    app = IPKernelApp.instance(
        config=config,
        kernel_class=KERNELS[language],
        log_level="ERROR",
        connection_file=f"{folder}/connection.json",
        transport="ipc",
        ip=f"{folder}/socket",
        shell_port=1,
        iopub_port=2,
        stdin_port=3,
        control_port=4,
        hb_port=5,
    )
    app.log_connection_info = lambda: None
    app.initialize([])
    app.start()


if __name__ == "__main__":
    run(*sys.argv[1:])
