import pytest
import pytest_lsp
from editor import COMMAND, Editor

SERVER = pytest_lsp.ClientServerConfig(server_command=COMMAND)


@pytest_lsp.fixture(config=SERVER)
async def client(lsp_client: pytest_lsp.LanguageClient):
    """A server of the test's own, which it initialises."""
    yield
    await lsp_client.shutdown_session()
    lsp_client._server.stdin.close()  # A test that failed early has not initialised it.


@pytest_lsp.fixture(config=SERVER, scope="session")
async def shared_client(lsp_client: pytest_lsp.LanguageClient):
    await Editor(lsp_client, None).start()
    yield
    await lsp_client.shutdown_session()


@pytest.fixture
async def editor(shared_client, tmp_path):
    """On a server that tests share, with a folder of its own."""
    editor = Editor(shared_client, tmp_path)
    editor.set_folders(added=[tmp_path])
    yield editor
    for uri in list(editor.texts):
        editor.close(uri)
    editor.set_folders(removed=[tmp_path])
    editor.configure()
