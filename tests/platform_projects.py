"""A project on each tracing platform, with the same few things that an application and people do.

LangSmith and Langfuse are local stand-ins. Phoenix and MLflow are the real servers.
"""

import json
import os
import signal
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from platform_servers import PROJECT, PROJECT_ID


@dataclass
class Span:
    """The root has no parent, and is the agent. Its one child calls a tool."""

    trace: str
    parent: str | None
    name: str
    input: dict
    output: str
    start: datetime
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])

    @property
    def end(self):
        return self.start + timedelta(seconds=1 if self.parent else 3)


class Project:
    def trace(self, tool="get_order", *, ago=timedelta(hours=2), text="Refund order 7.", ends=True):
        """Gives the trace's id. One that has not ended lacks its root, until `end`."""
        start, key = datetime.now(UTC) - ago, uuid.uuid4().hex
        root = Span(key, None, "agent", {"question": text}, "Done.", start)
        self.send(Span(key, root.id, tool, {"note": text}, "ok", start + timedelta(seconds=1)))
        self.roots[self.id_of(key)] = root
        if ends:
            self.send(root)
        return self.id_of(key)

    def end(self, trace_id):
        self.send(self.roots[trace_id])

    def add_span(self, trace_id, tool):
        root = self.roots[trace_id]
        self.send(Span(root.trace, root.id, tool, {}, "ok", root.start + timedelta(seconds=2)))

    def id_of(self, key):
        return key


class LangSmithProject(Project):
    platform, name = "langsmith", PROJECT

    def __init__(self, server):
        self.server, self.environment, self.roots = server, server.environment, {}

    def id_of(self, key):
        return str(uuid.UUID(key))

    def send(self, span):
        root = self.id_of(span.trace)
        self.server.runs.append(
            {
                "id": self.id_of(span.id * 2) if span.parent else root,
                "trace_id": root,
                "parent_run_ids": [root] if span.parent else [],
                "is_root": not span.parent,
                "name": span.name,
                "run_type": "TOOL" if span.parent else "CHAIN",
                "status": "SUCCESS",
                "inputs": span.input,
                "outputs": {"output": span.output},
                "start_time": span.start.isoformat(),
                "end_time": span.end.isoformat(),
            }
        )

    def annotate(self, trace_id, name, value, by_person=True):
        self.server.annotate(trace_id, name, value, source="app" if by_person else "model")

    def scores(self, trace_id):
        own = (it for it in self.server.feedback.values() if it["run_id"] == trace_id)
        return [(it["key"], it.get("value") or it.get("score"), it.get("comment")) for it in own]


class LangfuseProject(Project):
    platform, name = "langfuse", PROJECT

    def __init__(self, server):
        self.server, self.environment, self.roots = server, server.environment, {}

    def send(self, span):
        self.server.observations.append(
            {
                "id": span.id,
                "traceId": span.trace,
                "projectId": PROJECT_ID,
                "parentObservationId": span.parent,
                "isRootObservation": not span.parent,
                "name": span.name,
                "type": "TOOL" if span.parent else "AGENT",
                "environment": "default",
                "input": json.dumps(span.input),
                "output": span.output,
                "metadata": {"long": "x" * 300},
                "startTime": span.start.isoformat(),
                "endTime": span.end.isoformat(),
            }
        )

    def annotate(self, trace_id, name, value, by_person=True):
        self.server.annotate(trace_id, name, value, source="ANNOTATION" if by_person else "EVAL")

    def scores(self, trace_id):
        own = (it for it in self.server.scores.values() if it["traceId"] == trace_id)
        return [(it["name"], it["value"], it.get("comment")) for it in own]


class _RealProject(Project):
    def __init__(self, url):
        self.http = httpx.Client(base_url=url, timeout=60)
        self.name, self.roots, self.headers = f"support-{uuid.uuid4().hex[:8]}", {}, {}

    def send(self, span):
        """Over OTLP, as an instrumented application does."""
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
            ExportTraceServiceRequest,
        )

        def attributes(values):
            return [{"key": key, "value": {"string_value": it}} for key, it in values.items()]

        content = {
            "openinference.span.kind": "TOOL" if span.parent else "AGENT",
            "input.value": json.dumps(span.input),
            "output.value": span.output,
        }
        encoded = {
            "trace_id": bytes.fromhex(span.trace),
            "span_id": bytes.fromhex(span.id),
            "parent_span_id": bytes.fromhex(span.parent or ""),
            "name": span.name,
            "start_time_unix_nano": int(span.start.timestamp() * 1e9),
            "end_time_unix_nano": int(span.end.timestamp() * 1e9),
            "attributes": attributes(content),
            "status": {"code": 1},
        }
        resource = {"attributes": attributes({"openinference.project.name": self.name})}
        spans = [{"resource": resource, "scope_spans": [{"spans": [encoded]}]}]
        body = ExportTraceServiceRequest(resource_spans=spans).SerializeToString()
        headers = {"Content-Type": "application/x-protobuf", **self.headers}
        self.http.post("/v1/traces", content=body, headers=headers).raise_for_status()


class PhoenixProject(_RealProject):
    platform = "phoenix"

    def __init__(self, url):
        super().__init__(url)
        self.environment = {"PHOENIX_COLLECTOR_ENDPOINT": url}

    def send(self, span):
        super().send(span)
        # Phoenix stores spans in the background.
        path, query = f"/v1/projects/{self.name}/spans", {"trace_id": span.trace}
        _wait_for(lambda: f'"span_id":"{span.id}"' in self.http.get(path, params=query).text)

    def annotate(self, trace_id, name, value, by_person=True):
        kind = "HUMAN" if by_person else "LLM"
        data = {"trace_id": trace_id, "name": name, "annotator_kind": kind}
        body = {"data": [data | {"result": {"label": value}}]}
        self.http.post("/v1/trace_annotations?sync=true", json=body).raise_for_status()

    def scores(self, trace_id):
        path = f"/v1/projects/{self.name}/trace_annotations"
        found = self.http.get(path, params={"trace_ids": trace_id, "limit": 100}).json()["data"]
        results = ((it["name"], it["result"]) for it in found)
        return [(name, it["label"] or it["score"], it["explanation"]) for name, it in results]


class MLflowProject(_RealProject):
    platform = "mlflow"

    def __init__(self, url):
        super().__init__(url)
        self.environment = {"MLFLOW_TRACKING_URI": url}
        made = self.http.post("/api/2.0/mlflow/experiments/create", json={"name": self.name})
        self.headers = {"x-mlflow-experiment-id": made.json()["experiment_id"]}

    def id_of(self, key):
        return f"tr-{key}"

    def annotate(self, trace_id, name, value, by_person=True):
        source = {"source_type": "HUMAN" if by_person else "LLM_JUDGE", "source_id": "ana"}
        now = datetime.now(UTC).isoformat()
        body = {"assessment_name": name, "trace_id": trace_id, "source": source}
        body |= {"feedback": {"value": value}, "create_time": now, "last_update_time": now}
        path = f"/api/3.0/mlflow/traces/{trace_id}/assessments"
        self.http.post(path, json={"assessment": body}).raise_for_status()

    def scores(self, trace_id):
        info = self.http.get(f"/api/3.0/mlflow/traces/{trace_id}").json()["trace"]["trace_info"]
        found = info.get("assessments", [])
        return [
            (it["assessment_name"], it["feedback"]["value"], it.get("rationale")) for it in found
        ]


def _wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the server did not answer in time"
        time.sleep(0.05)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


@contextmanager
def real_server(name, folder):
    """Gives the address of a new server, which `.ci/platforms` has installed."""
    program = os.environ.get(f"JUDGEKIT_TEST_{name.upper()}")
    if not program:
        pytest.skip(f"{name} is not installed: .ci/platforms runs this test")
    # Phoenix's gRPC port binds every address.
    assert [it for _, it in socket.if_nameindex()] == ["lo"], "the network must be loopback only"
    port = _free_port()
    environment = os.environ | {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_WORKING_DIR": str(folder),
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_GRPC_PORT": str(_free_port()),
    }
    arguments = {
        "phoenix": "serve",
        "mlflow": f"server --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db",
    }
    url, log = f"http://127.0.0.1:{port}", folder / "log"
    with log.open("w") as file:
        command, output = [program, *arguments[name].split()], {"stdout": file, "stderr": file}
        process = subprocess.Popen(command, cwd=folder, env=environment, process_group=0, **output)

    def is_up():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(url + ("/healthz" if name == "phoenix" else "/health")).is_success

    try:
        _wait_for(is_up)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
