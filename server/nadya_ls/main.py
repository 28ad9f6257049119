"""The `nadya-ls` command."""

import argparse
import gc
import logging
import sys

import nadya


def main() -> None:
    parser = argparse.ArgumentParser(prog="nadya-ls", description="The Nadya language server.")
    parser.add_argument("--stdio", action="store_true", help="speak LSP on standard input and output (the default)")
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)  # VS Code's client adds it.
    parser.add_argument("--version", action="version", version=f"nadya-ls {nadya.__version__}")
    parser.parse_args()
    gc.disable()  # Until the worker starts.
    from nadya_ls.server import Server

    server = Server()
    logging.basicConfig(level=logging.ERROR)
    logging.getLogger().handlers[0].addFilter(_is_fault)
    sys.setswitchinterval(0.001)  # So that a message does not wait long for the worker to let go of the GIL.
    server.worker.start()
    server.serve_and_exit()


def _is_fault(record: logging.LogRecord) -> bool:
    """pygls also logs a traceback for each refusal, and for each request that an edit outdates."""
    from pygls.exceptions import JsonRpcException

    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))
