"""An HTTP client for the API and the page's jobs."""

from pathlib import Path
from typing import NamedTuple

import requests


class Site(NamedTuple):
    url: str

    def send_request(self, method, path, **options):
        response = requests.request(method, self.url + path, **options)
        if not response.ok:
            raise RuntimeError(f"{path}: {response.status_code} {response.text[:200]}")
        return response

    def post(self, path, form=None, **files):
        uploads = {field: (file, Path(file).read_bytes()) for field, file in files.items()}
        return self.send_request("POST", path, data=form, files=uploads)

    def start(self, job_type, form=None, **files):
        """Start a job, and wait for its result."""
        job_id = self.post(f"/page/jobs/{job_type}", form, **files).json()
        return RemoteJob(Site(f"{self.url}/page/jobs/{job_id}")).wait_for_result()


class RemoteJob(NamedTuple):
    site: Site
    version: int = 0

    def wait_for_result(self):
        while (state := self.site.send_request("GET", "").json())["progress"]:
            pass  # The server long-polls.
        if state["error"]:
            raise RuntimeError(state["error"])
        return self._replace(version=state["version"])

    def then(self, step, form=None, **files):
        self.site.post(f"/{step}", form, **files)
        return self.wait_for_result()

    def get(self, part):
        return self.site.send_request("GET", f"/{self.version}/{part}")
