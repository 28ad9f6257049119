"""Neovim, Helix and Emacs, each with only its set-up from the docs."""

import json
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).parent


def run(environment, *command):
    result = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_neovim(environment, program, setup_from_docs, tmp_path):
    (tmp_path / "init.lua").write_text(setup_from_docs("lua"))
    command = "nvim", "--headless", "-n", "-u", tmp_path / "init.lua", "-l", HERE / "neovim.lua", program
    seen = json.loads(run(environment, *command))
    assert seen["diagnostics"] == [["immutable-assign", "image[0]"]]
    assert seen["fixed"] == "let mut image = tensor((3, 4), 0)"
    assert "window: &tensor<i32, (2, 3)>" in seen["hover"] and "· ■ ■ ■" in seen["hover"]
    assert (seen["renamed"], seen["formatted"]) == ("/* 😀 */ picture[0] <- 7", "print(window)")
    assert ": tensor<i32, (3, 4)>" in seen["hints"] and seen["token"] == "variable"
    assert seen["output"] == "tensor((2,3),{7,7,7,0,0,0})"


def test_emacs(environment, program, setup_from_docs, tmp_path):
    (tmp_path / "init.el").write_text(setup_from_docs("elisp"))
    seen = json.loads(
        run(environment, "emacs", "-Q", "--batch", "-l", tmp_path / "init.el", "-l", HERE / "emacs.el", program)
    )
    assert seen["marked"] == "image[0]" and seen["text"].startswith("let mut image")
    assert "window: &tensor<i32, (2, 3)>" in seen["hover"]


def test_helix(environment, program, setup_from_docs, tmp_path):
    folder = Path(environment["HOME"], ".config/helix")
    folder.mkdir(parents=True)
    (folder / "languages.toml").write_text(setup_from_docs("toml"))

    def tmux(*arguments):
        return run(environment, "tmux", "-u", "-S", tmp_path / "tmux", *arguments)

    def press(keys, until):
        for key in keys:
            tmux("send-keys", key)
            time.sleep(0.1)
        deadline = time.monotonic() + 30
        while until not in (screen := tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.1)

    tmux("new-session", "-d", "-x", "160", "-y", "40", "-c", program.parent, "hx", f"{program}:2:10")
    try:
        press([], "cannot store to `image`")
        press(["Space", "a"], "Add `mut` to `image`")
        press(["Enter"], "let mut image")
        press(["3", "G", "5", "l", "Space", "k"], "window: &tensor<i32, (2, 3)>")
        press(["Escape", "g", "g", "Space", "a"], "Show IR")
        press(["Enter"], "tensor((2,3),{7,7,7,0,0,0})")
    finally:
        tmux("kill-server")
