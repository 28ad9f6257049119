"""VS Code, as code-server in Chromium, with the packaged extension. Screenshots go to screenshots/."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from cases import ROOT, write_files

CODE_SERVER = [ROOT / ".editors/bin/node", ROOT / ".editors/share/code-server/out/node/entry.js"]
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "breadcrumbs.enabled": False,
    "editor.scrollbar.horizontal": "hidden",
    "files.autoSave": "off",
    "terminal.integrated.gpuAcceleration": "off",
    "security.workspace.trust.startupPrompt": "never",
}
TILES = """\
let mut image = tensor((8, 16), 0.0f)
let backup = image
print(sum(image))

let stripes = &mut image[0:3:2]
let left = &mut image[3:, 0:9]
let right = &mut image[4:7, 8:16]
stripes <- 1
left <- 0.25
right <- 0.75

let row = &image[4]
print(sum(row - backup[4]))
print(image[5, 8:10])
"""

expect.set_options(timeout=40_000)


class Window:
    def __init__(self, page):
        self.page = page
        self.editor = page.locator(".editor-group-container").first
        self.status = page.locator('[id="nadya.nadya.nadya.status"]')
        self.panel = page.frame_locator("iframe.webview").frame_locator("#active-frame")

    def command(self, name):
        self.page.keyboard.press("F1")
        self.page.keyboard.type(name)
        self.page.locator(".quick-input-list .monaco-list-row", has_text=name).first.click()

    def go_to(self, line, column):
        self.page.keyboard.press("Control+g")
        self.page.keyboard.type(f"{line}:{column}\n")

    def decoration(self, text):
        """Waits for one that is drawn after a line's text."""
        self.page.wait_for_function(
            """text => [...document.querySelectorAll(".view-line span")]
                .some(span => getComputedStyle(span, "::after").content.includes(text))""",
            arg=text,
        )

    def screenshot(self, name):
        self.page.mouse.move(200, 15)  # Where it brings up no tooltip.
        self.page.wait_for_timeout(700)  # For what fades in.
        self.page.screenshot(path=ROOT / "screenshots" / f"{name}.png")


@pytest.fixture
def vscode(tmp_path, environment):
    """`nadya-ls` is not on its PATH."""
    environment = {**environment, "PATH": "/usr/bin:/bin", "EXTENSIONS_GALLERY": "{}"}
    places = ["--config", tmp_path / "config.yaml", "--user-data-dir", tmp_path / "data"]
    places += ["--extensions-dir", tmp_path / "extensions"]
    install = [*CODE_SERVER, *places, "--install-extension", ROOT / "vscode-extension/nadya.vsix"]
    subprocess.run(install, env=environment, check=True, capture_output=True)
    write_files(tmp_path, {"data/User/settings.json": json.dumps(SETTINGS)})

    @contextmanager
    def start(folder, is_trusted=True):
        options = ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-telemetry", "--disable-update-check"]
        options += ["--disable-proxy", *["--disable-workspace-trust"] * is_trusted]
        server = subprocess.Popen(
            [*CODE_SERVER, *places, *options],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        try:
            address = next(filter(None, (re.search(r"127\.0\.0\.1:\d+", line) for line in server.stdout)))[0]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1600, "height": 580}, device_scale_factor=1.25)
                page.set_default_timeout(60_000)
                page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
                payload = json.dumps([["openFile", f"vscode-remote://{address}{folder}/main.ndy"]])
                page.goto(f"http://{address}/?{urlencode({'folder': folder, 'payload': payload})}")
                try:
                    yield Window(page)
                except Exception:
                    Window(page).screenshot("failure")
                    raise
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            server.communicate()

    return start


def test_from_a_squiggle_to_a_run(vscode, tmp_path):
    folder = tmp_path / "tiles"
    write_files(folder, {"main.ndy": TILES})
    (folder / ".venv").symlink_to(Path(sys.executable).parent.parent)
    with vscode(folder) as window:
        page, keys = window.page, window.page.keyboard
        squiggle = window.editor.locator(".squiggly-error")
        expect(squiggle).to_have_count(1)
        expect(window.status).to_have_attribute("aria-label", re.compile(r"\.venv/bin/nadya-ls is running"))
        expect(window.editor).to_contain_text(re.compile(r"copy:\s512\sbytes"))
        window.command("View: Close Primary Side Bar")

        window.command("Nadya: Show Subviews")
        window.go_to(7, 20)
        expect(window.panel.locator("li")).to_have_count(4)
        expect(window.panel.locator("svg .cross")).to_have_count(3)
        for label in "image: live", "image: exclusive", "image: shared", "freed":
            window.decoration(label)
        window.screenshot("subviews")
        window.go_to(13, 1)
        expect(window.panel.locator("li")).to_have_text([re.compile(r"Arow shared \[4, :\]")])

        window.go_to(6, 6)
        window.command("Show or Focus Hover")
        expect(page.locator(".monaco-hover", has_text="45 of 128 elements")).to_be_visible()
        window.screenshot("hover")
        keys.press("Escape")

        window.go_to(7, 29)
        keys.press("Delete")
        keys.type("9")
        expect(squiggle).to_have_count(0)
        keys.press("Control+End")
        keys.type("backup <- 2")
        expect(squiggle).to_have_count(1)
        keys.press("Home")
        expect(window.editor.get_by_role("listbox", name="Preferred Quick Fix Available")).to_be_attached()
        window.decoration("backup: freed")
        window.screenshot(
            "light-bulb"
        )  # VS Code closes the menu if the gutter changes under it, so that settles first.
        keys.press("Control+.")
        expect(page.locator(".action-widget").first).to_contain_text("Add")
        keys.press("Enter")
        expect(window.editor).to_contain_text(re.compile(r"let\smut\sbackup"))
        expect(squiggle).to_have_count(0)

        page.locator(".codelens-decoration a", has_text="Run").click()
        expect(page.locator(".output-view")).to_contain_text(re.compile(r"0\.250000,0\.750000.*status\s0", re.S))
        assert (folder / "main.ndy").read_text() == TILES, "the lens runs the unsaved text"
        window.command("Nadya: Run in a Terminal")
        expect(page.locator(".xterm-rows")).to_contain_text(re.compile(r"0\.250000,0\.750000.*status\s0", re.S))
        window.command("Nadya: Restart the Language Server")
        page.locator(".codelens-decoration a", has_text="Show IR").click()
        expect(page.locator(".editor-group-container").last).to_contain_text("ModuleID")


def test_a_light_theme_and_a_symbolic_tensor(vscode, tmp_path):
    text = """\
fun stencil(grid : &mut tensor<f32, (n, n)>, k : idx) {
    assert(k > 1 && k < n - 2)
    let above = &grid[:k, 1:n - 1]
    let edge = &grid[:k + 1, 0]
    let rest = &mut grid[k:, 1:]
    let corner = &mut rest[:2, :2]
    corner <- sum(above) + sum(edge)
    rest <- rest / 2
}
"""
    settings = {
        "workbench.colorTheme": "Light Modern",
        "nadya.server.path": str(Path(sys.executable).with_name("nadya-ls")),
    }
    write_files(tmp_path / "stencil", {"main.ndy": text, ".vscode/settings.json": json.dumps(settings)})
    with vscode(tmp_path / "stencil") as window:
        expect(window.status).to_have_attribute("aria-label", re.compile("is running"))
        window.command("View: Close Primary Side Bar")
        window.command("Nadya: Show Subviews")
        window.go_to(6, 24)
        expect(window.panel.locator("li")).to_have_count(4)
        expect(window.panel.locator("body.vscode-light")).to_contain_text("Drawn for n = 8")
        window.screenshot("subviews-light")


def test_a_missing_server_is_explained(vscode, tmp_path):
    write_files(tmp_path / "bare", {"main.ndy": TILES})
    with vscode(tmp_path / "bare") as window:
        expect(window.page.locator(".notifications-toasts")).to_contain_text("pip install .")


def test_an_untrusted_workspace_is_coloured_and_starts_nothing(vscode, tmp_path):
    folder, trace = tmp_path / "unknown", tmp_path / "started"
    settings = json.dumps({"nadya.server.path": ".venv/bin/nadya-ls"})
    write_files(
        folder,
        {"main.ndy": TILES, ".vscode/settings.json": settings, ".venv/bin/nadya-ls": f"#!/bin/sh\ntouch {trace}"},
    )
    (folder / ".venv/bin/nadya-ls").chmod(0o755)
    with vscode(folder, is_trusted=False) as window:
        expect(window.status).to_have_attribute("aria-label", re.compile("once you trust"))
        first_line = window.editor.locator(".view-line").first
        expect(first_line.locator("span span", has_text="tensor")).not_to_have_class("mtk1")
        window.command("Nadya: Restart the Language Server")
        window.screenshot("untrusted")
        assert not trace.exists()
