"""The OHIF viewer, from the npm package that `make test` unpacks under .tools/, in front of a DICOMweb server."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest

VIEWER = Path(__file__).parents[2] / ".tools/ohif/dist"
SOURCE = {
    "name": "orthanc",
    **dict.fromkeys(("qidoRoot", "wadoRoot", "wadoUriRoot"), "/dicom-web"),
    "imageRendering": "wadors",
    "thumbnailRendering": "wadors",
    "enableStudyLazyLoad": True,
    "omitQuotationForMultipartRequest": True,
    "bulkDataURI": {"enabled": True},
}
CONFIGURATION = {
    "routerBasename": "/",
    "extensions": [],
    "modes": [],
    "showStudyList": True,
    "showWarningMessageForCrossOrigin": False,
    "showCPUFallbackMessage": False,
    "investigationalUseDialog": {"option": "never"},
    "disableConfirmationPrompts": True,
    "maxNumberOfWebWorkers": 1,
    "defaultDataSourceName": "dicomweb",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "dicomweb",
            "configuration": SOURCE,
        }
    ],
}
# As shipped, these two point at outside hosts.
REPLACED = {"/app-config.js": f"window.config = {json.dumps(CONFIGURATION)};", "/init-service-worker.js": ""}


class Handler(SimpleHTTPRequestHandler):
    def __init__(self, archive, *arguments):
        self.archive = archive
        super().__init__(*arguments, directory=VIEWER)

    def do_GET(self):
        if self.path.startswith("/dicom-web/"):
            headers = {name: self.headers[name] for name in ("Accept", "Host")}
            answer = self.archive.get(self.path.removeprefix("/dicom-web"), headers=headers)
            self.reply(answer.status_code, answer.headers.get("Content-Type", "text/plain"), answer.content)
        elif self.path in REPLACED:
            self.reply(200, "text/javascript", REPLACED[self.path].encode())
        else:
            if not Path(self.translate_path(self.path)).is_file():
                self.path = "/index.html"
            super().do_GET()

    def reply(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def ohif(dicomweb_url):
    """Yields the viewer's address."""
    if not VIEWER.exists():
        pytest.skip("needs the OHIF viewer (install npm, then: make .tools/ohif)")
    with (
        httpx2.Client(base_url=dicomweb_url, trust_env=False, timeout=60) as archive,
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, archive)) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
